"""From a run folder to numbers: each seed's scores, their means, and their differences."""
