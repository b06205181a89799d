"""A run folder: the typed record of each of its files, and where each lies."""
