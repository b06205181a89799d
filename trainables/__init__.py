"""Data sets to models and numbers: the methods, the task loop and the metrics."""
