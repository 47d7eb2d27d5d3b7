"""Plain data that passes between the stages."""
