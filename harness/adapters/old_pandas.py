"""Two things that tables kept in a DataFrame often use, and that pandas has since removed."""

from __future__ import annotations

import sys
from typing import Any

from tdcheck.adapters.sandbox import Patches


def restore_old_pandas(patches: Patches) -> None:
    pandas = sys.modules.get("pandas")
    if pandas is None or not hasattr(pandas, "DataFrame"):
        return

    def append(frame: Any, other: Any, ignore_index: bool = False) -> Any:
        rows = pandas.DataFrame([other]) if isinstance(other, pandas.Series | dict) else other
        return pandas.concat([frame, rows], ignore_index=ignore_index)

    for name, member in (("append", append), ("ix", pandas.DataFrame.loc)):
        if not hasattr(pandas.DataFrame, name):
            patches.attribute(pandas.DataFrame, name, member)
