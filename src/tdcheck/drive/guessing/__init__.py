"""Proposes how to call code that has no adapter. A mistake here may cost reach, never a `fail`."""
