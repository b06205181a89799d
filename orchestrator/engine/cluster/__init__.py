"""Starting Ray, joining a cluster, and knowing how large it is."""
