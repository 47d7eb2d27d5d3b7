"""Checks many files as one job: finds them, spreads them over cores and remembers results."""
