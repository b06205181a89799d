"""Tables and figures: a pure function of the run folder."""
