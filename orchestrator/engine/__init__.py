"""Where a stage's work runs: on Ray Data, Tune and Train, or in this process. Nothing else imports Ray."""
