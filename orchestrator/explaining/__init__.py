"""The commands that print and draw what a saved model answers."""
