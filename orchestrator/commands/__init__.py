"""A file for each verb, with its flags. Work that imports torch lies beside it, so that `--help` is quick."""
