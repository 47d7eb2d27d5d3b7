"""The algorithms of Sutton & Barto's chapters 5 to 7, one family a module.

Import a learner from its module, such as `tdcheck.reference.td`. Nothing is imported here, so
that `tdcheck.reference.rules` loads without gymnasium.
"""
