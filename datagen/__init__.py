"""From sources to data sets. The names in `__all__` are what a data set of your own is written with."""

from datagen.protocol.source import Description, Group, Sample, Source

__all__ = ["Description", "Group", "Sample", "Source"]
