"""A sweep from its options to its results: resuming, the forecast, and the five stages in their order."""
