"""Sending trials and seeds to MLflow or Weights & Biases while they run.

Ray's callbacks for them make a new run after a resume, need Ray, and let a tracker's fault end the sweep.
"""
