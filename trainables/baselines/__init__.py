"""The methods that the main ones are compared with."""
