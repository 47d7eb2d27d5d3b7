"""CSV files, read however a spreadsheet has saved them, and written so that text stays text."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer
from msgspec import Struct

from tdcheck.grading.errors import UsageError
from tdcheck.grading.text import number

_MAX_BYTES = 50 * 2**20
_HEADER_WITHIN = 50  # rows


class Verbatim(str):
    """A cell that goes back to the platform that wrote it, where any change would be saved."""


class Row(Struct, frozen=True):
    place: str  # "overrides.csv, row 4"
    cells: list[str]
    columns: dict[str, int]

    def __getitem__(self, column: str) -> str:
        """The cell without stray spaces, or nothing if there is no such column."""
        index = self.columns.get(heading(column))
        return "" if index is None else self.cells[index].strip()

    def amount(self, column: str) -> float | None:
        """None for an empty cell."""
        text = self[column]
        if text and (value := as_number(text)) is None:
            raise UsageError(f'{self.place}: write the {column}, "{text}", like 8 or 7.5')
        return value if text else None


class Sheet(Struct, frozen=True):
    header: list[str]
    columns: dict[str, int]
    rows: list[Row]

    def has(self, column: str) -> bool:
        return heading(column) in self.columns


def heading(cell: str) -> str:
    return " ".join(cell.replace("_", " ").casefold().split())


def as_id(text: str) -> str:
    """A spreadsheet may have taken it for a number, and written 7.0 for 007."""
    match = re.fullmatch(r"0*(\d+)(\.0+)?", text)
    return match[1] if match else text


def as_number(text: str) -> float | None:
    plain = unicodedata.normalize("NFKC", text).strip().removeprefix("'")
    # 1,000 may be one or a thousand, and +2 may be two more.
    is_plain = re.fullmatch(r"(\d+\.?|\d*\.\d+|\d+,(?!\d{3}$)\d+)([eE][-+]\d\d)?", plain)
    return float(plain.replace(",", ".")) if is_plain else None


def read_sheet(path: Path, what: str, *choices: Sequence[str]) -> Sheet:
    """The table below the first row that names all the columns of one of `choices`."""
    text = _text(path, what)
    csv.field_size_limit(_MAX_BYTES)  # Moodle puts a student's whole online text in a cell
    for delimiter in ",;\t|":
        top = itertools.islice(_rows(text, delimiter, padded=True), _HEADER_WITHIN)
        for index, cells in enumerate(top):
            if any({*map(heading, needed)} <= {*map(heading, cells)} for needed in choices):
                table = list(_rows(text, delimiter, padded=False))
                if table[index : index + 1] != [cells]:  # typed with a space after each comma
                    table = list(_rows(text, delimiter, padded=True))
                return _sheet(path, table, index)
    wanted = " or ".join(", ".join(needed) for needed in choices)
    raise UsageError(f"{path} is not {what}: no row names the columns {wanted}")


def _text(path: Path, what: str) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is over 50 MB, so it is not {what}")
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    text = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1).best()
    if text is None or data.startswith((b"PK", b"\xd0\xcf")):
        raise UsageError(f'{path} is not a CSV file; save it as "CSV UTF-8"')
    return str(text)


def _rows(text: str, delimiter: str, *, padded: bool) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=padded)


def _sheet(path: Path, table: list[list[str]], start: int) -> Sheet:
    header = [cell.strip() for cell in table[start]]
    columns = {heading(name): index for index, name in reversed(list(enumerate(header)))}
    rows = []
    for count, cells in enumerate(table[start + 1 :], start + 2):
        place = f"{path}, row {count}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UsageError(f"{place} has more cells than the header; quote text that has commas")
        if any(cell.strip() for cell in cells) and cells != table[start]:
            rows.append(Row(place, (cells + [""] * len(header))[: len(header)], columns))
    return Sheet(header, columns, rows)


def as_text(value: str | float) -> str:
    if not isinstance(value, str):
        return number(value)
    if isinstance(value, Verbatim):
        return value
    # A spreadsheet runs what starts like a formula. Moodle writes a lone dash for "no date".
    text = f"'{value}" if re.match(r"\s*[-=+@＝＋－＠]\s*\S", value) else value
    # Where Excel splits at semicolons or tabs, these could start a cell of their own.
    return re.sub(r"([;\t]\s*)(?=[-=+@])", r"\1'", text)


def write_sheet(rows: Iterable[Sequence[str | float]], encoding: str = "utf-8-sig") -> bytes:
    """Excel reads UTF-8 only after a byte-order mark."""
    text = io.StringIO()
    csv.writer(text).writerows([*map(as_text, row)] for row in rows)
    return text.getvalue().encode(encoding)
