"""`grounded`: concepts that start from their phrases, and classes that a few of them decide."""
