"""The sections of a report. Each takes a study and gives its blocks: none, when it has nothing to show."""
