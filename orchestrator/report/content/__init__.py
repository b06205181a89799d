"""What a report is made of: its blocks, and its words for the metrics."""
