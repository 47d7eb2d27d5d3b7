"""Reads what a program wrote in its own run as one of the algorithms, or as a known fault."""
