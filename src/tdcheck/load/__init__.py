"""Gets the definitions out of files, packages and notebooks without running their training.

Reading a file needs no gymnasium, which is slow to import, so the rest comes on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tdcheck.load.errors import LoadError, MissingImport
from tdcheck.load.placeholders import is_placeholder

if TYPE_CHECKING:
    from tdcheck.load.envs import making_envs, real_env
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


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'envs' if 'env' in name else 'source'}"), name)
