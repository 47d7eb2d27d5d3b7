"""The command line, pytest items and printed reports."""
