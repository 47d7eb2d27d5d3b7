"""The two ways in which input can be bad."""


class UsageError(Exception):
    """Something that the instructor must put right before anything can be graded."""


class Refusal(Exception):
    """One student's files cannot be taken. Nobody else is affected."""
