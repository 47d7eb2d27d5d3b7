"""The value methods of Sutton & Barto's chapters 2 to 12, one family a module.

Import a learner from its module, such as `tdcheck.reference.td`. Nothing is imported here, so
that `tdcheck.reference.rules` loads without gymnasium.
"""
