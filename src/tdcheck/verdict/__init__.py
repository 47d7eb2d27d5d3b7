"""Identify the algorithm, and turn observations into a verdict."""
