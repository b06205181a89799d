"""The KANDY scene generator: from a curriculum file to labelled images."""
