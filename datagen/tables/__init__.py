"""Tables as people save them: read into lines, and given roles. Only this knows separators and headers."""
