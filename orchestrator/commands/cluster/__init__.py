"""What the job files of a cluster run."""
