"""Set-up, and checks that take too long or need too much for the test suite."""
