"""Folders, results and locks, on a local disk or on object storage."""
