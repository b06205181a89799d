"""What a data set is, and the counts that describe one."""
