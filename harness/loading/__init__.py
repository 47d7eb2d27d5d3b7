"""Gets the definitions out of files, packages and notebooks without running their training."""

from tdcheck.loading.envs import making_envs, real_env
from tdcheck.loading.errors import LoadError, MissingImport
from tdcheck.loading.placeholders import is_placeholder
from tdcheck.loading.source import Source, load

__all__ = [
    "LoadError",
    "MissingImport",
    "Source",
    "is_placeholder",
    "load",
    "making_envs",
    "real_env",
]
