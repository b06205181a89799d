"""The Concept Embedding Model that discovers its concepts without labels."""
