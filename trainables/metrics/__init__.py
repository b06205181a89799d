"""Numbers from stored outputs. Nothing here trains or predicts."""
