"""From folders, tables and arrays to one table of samples. Nothing else guesses what a user's files mean."""
