"""What is known about the results that earlier releases stored."""
