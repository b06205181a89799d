"""What each arm reads, runs on and is stored under. All of it is settled before any long work."""
