"""The rules of release 0.1, which were made from templates. Saved models hold them, and none is learned today."""
