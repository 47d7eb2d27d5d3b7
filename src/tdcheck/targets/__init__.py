"""Checks functions that turn a rollout into returns, advantages or targets.

`calling` runs beside the code under test and only returns its numbers. The rest chooses the
inputs and holds the answers, so nothing is imported here.
"""
