"""Object finders: from images to boxes, and to silhouettes where they can tell."""
