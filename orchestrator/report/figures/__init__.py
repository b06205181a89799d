"""How figures look, and the kinds of plot."""
