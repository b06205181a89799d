"""Concepts for classes: their files, and their extraction with a language model."""
