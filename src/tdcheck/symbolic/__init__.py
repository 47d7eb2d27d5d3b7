"""Reads updates off the text of code that cannot be run, with a symbol for every input.

What it finds holds for any input. It sees no episode, so it never gives a `pass`.
"""
