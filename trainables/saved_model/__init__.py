"""A saved model: its card, and how it is written, loaded and updated."""
