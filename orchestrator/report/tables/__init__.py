"""The results as tables, for a terminal, CSV and LaTeX."""
