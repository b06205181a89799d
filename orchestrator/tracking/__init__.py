"""Sending finished trials and seeds to MLflow or Weights & Biases."""
