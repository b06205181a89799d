"""The objects of an image: finding them, and describing each by its place and its views."""
