"""Hyperparameter search: Optuna proposes trials in waves, and is told their results in order."""
