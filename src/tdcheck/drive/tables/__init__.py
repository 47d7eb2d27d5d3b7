"""Finds tables of any type, and records how they change."""
