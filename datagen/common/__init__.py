"""What every other package uses: errors, keys, users' classes by name, and a node's checks."""
