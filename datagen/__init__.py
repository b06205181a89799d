"""Sources to data sets: KANDY scenes, photographs, concepts, and frozen features."""
