"""A run folder: where it is, its layout, its status file and its older formats."""
