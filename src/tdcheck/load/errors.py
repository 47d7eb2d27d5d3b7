"""What can go wrong in loading, and whose fault it is."""

from __future__ import annotations


class LoadError(Exception):
    """A file, or one name in it, could not be loaded."""

    def __init__(
        self, message: str, file: str = "", line: int = 0, own_fault: bool = False
    ) -> None:
        super().__init__(message, file, line, own_fault)
        self.message = message
        self.file = file
        self.line = line
        self.own_fault = own_fault

    def __str__(self) -> str:
        return self.message


class MissingImport(BaseException):
    """The code really uses something that is not here. `except Exception` does not catch it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return f"it needs {self.name}, which is not available"


class NotAConstant(BaseException):
    """Stops a top-level statement that turns out to be training."""
