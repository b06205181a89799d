"""Hyperparameter search: Optuna proposes, and Ray Tune runs the trials."""
