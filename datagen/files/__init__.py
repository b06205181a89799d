"""Users' files: text, tables, archives, images and names."""
