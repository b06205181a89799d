"""The stages of a sweep. Each stores its results under keys, and skips those that exist."""
