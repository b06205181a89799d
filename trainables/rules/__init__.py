"""`objects-rules`: concepts from clustering objects, and for each task a short rule over them."""
