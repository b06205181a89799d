"""A trial or a final run on a worker, with what it stores; and methods by name."""
