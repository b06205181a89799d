"""The one task loop, with its scenarios, its stream of data and its worker group of workers."""
