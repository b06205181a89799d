"""All that knows an older format. It hands today's records to the rest."""
