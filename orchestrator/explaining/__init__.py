"""A saved model on new images: what it predicts, and from which concepts. Nothing here uses Ray."""
