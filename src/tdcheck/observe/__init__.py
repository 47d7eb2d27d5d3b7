"""Run a program as its author does, and record what it writes. Knows no names."""
