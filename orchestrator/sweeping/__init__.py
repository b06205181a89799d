"""A sweep from its options to its results: admission, the forecast, the five stages in order, and its progress."""
