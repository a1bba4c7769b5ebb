"""From a user's data to models: what the command line and the estimators share."""
