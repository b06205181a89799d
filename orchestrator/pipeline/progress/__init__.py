"""How far a running sweep has come, and how long it will take."""
