"""The names that leave no doubt about a setting's role, as under a plain signature."""

from __future__ import annotations

import re

DISCOUNTS = frozenset({"gamma", "γ", "discount", "discountfactor", "discountrate"})
_STEP_SIZE = re.compile(r"_*(alpha|α|lr|learning_?rate|step_?size)", re.I)


def is_discount(name: str) -> bool:
    return name.lower().replace("_", "") in DISCOUNTS


def is_step_size(name: str) -> bool:
    return bool(_STEP_SIZE.fullmatch(name))
