"""The work of the data and feature stages, and its way to Ray Data."""
