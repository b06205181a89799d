"""Metrics from stored outputs, and the controls, interventions and pictures that a final run stores for them."""
