"""The sections of a report. Each has `blocks(study)`, which is empty when it has nothing to show."""
