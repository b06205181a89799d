"""A trial or a final run on a worker, with its checkpoints."""
