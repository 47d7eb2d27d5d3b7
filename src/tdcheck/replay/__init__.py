"""Hold what the code wrote against a rule."""
