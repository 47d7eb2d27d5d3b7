"""Finds and calls the functions. It knows no right answer, so it may share their process."""
