"""Gets the definitions out of files, packages and notebooks without running their training."""

from tdcheck.load.envs import making_envs, real_env
from tdcheck.load.errors import LoadError, MissingImport
from tdcheck.load.placeholders import is_placeholder
from tdcheck.load.source import Source, load

__all__ = [
    "LoadError",
    "MissingImport",
    "Source",
    "is_placeholder",
    "load",
    "making_envs",
    "real_env",
]
