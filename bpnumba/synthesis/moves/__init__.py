"""The models and sub-problems. Each takes a goal and yields expressions that may meet it."""
