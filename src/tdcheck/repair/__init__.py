"""Find the small edit that makes failing code pass, and apply it."""

from tdcheck.repair.files import apply
from tdcheck.repair.search import find_fix

__all__ = ["apply", "find_fix"]
