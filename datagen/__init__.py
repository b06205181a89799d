"""From sources to data sets. The names in `__all__` are what a data set or a finder of your own is written with."""

from datagen.protocol.found import Found
from datagen.protocol.source import Description, Group, Sample, Source

__all__ = ["Description", "Found", "Group", "Sample", "Source"]
