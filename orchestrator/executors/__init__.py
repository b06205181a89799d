"""Where a stage's work runs: on Ray, or in this process."""
