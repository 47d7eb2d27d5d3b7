"""grades.csv, and the files that Canvas and Moodle import."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer

from tdcheck.grading.errors import UsageError
from tdcheck.grading.results import Mark, Results
from tdcheck.grading.text import number, printable

_MAX_WORKSHEET_BYTES = 50 * 2**20
_NEEDED = ("Identifier", "Grade", "Last modified (grade)")


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return number(value)
    # A spreadsheet runs what starts like a formula. Moodle writes a lone dash for "no date".
    return f"'{value}" if re.match(r"\s*[-=+@＝＋－＠]\s*\S", value) else value


def _csv(rows: Iterable[Sequence[str | float]], encoding: str = "utf-8-sig") -> bytes:
    """Excel reads UTF-8 only after a byte-order mark."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        cells = [*map(_cell, row)]
        # Where Excel splits at semicolons or tabs, these could start a cell of their own.
        cells = [re.sub(r"([;\t]\s*)(?=[-=+@])", r"\1'", cell) for cell in cells]
        writer.writerow(cells)
    return text.getvalue().encode(encoding)


def grades(results: Results) -> bytes:
    titles = [task.title for task in results.students[0].tasks]
    own = ("student", "total", "status", "out_of", "id", "email", "late", "review")
    header = [*own[:4], *(f"{t} (task)" if t in own else t for t in titles), *own[4:]]
    rows = [
        [
            printable(mark.student.name),
            mark.total,
            mark.status,
            results.points,
            *("" if task.review and not task.earned else task.earned for task in mark.tasks),
            printable(mark.student.id),
            printable(mark.student.email),
            "late" * mark.student.late,
            printable("; ".join(mark.reasons)),
        ]
        for mark in results.students
    ]
    return _csv([header, *rows])


def _settled(mark: Mark, scale: float = 1.0) -> str | float:
    """A mark under review stays out of the gradebook until someone has looked."""
    return mark.total * scale if mark.status == "graded" else ""


def canvas(results: Results) -> bytes | None:
    rows = [
        [printable(mark.student.name), mark.student.id, "", _settled(mark)]
        for mark in results.students
        if mark.student.platform == "canvas" and mark.student.id
    ]
    header = ["Student", "ID", "Section", results.title]
    possible: list[str | float] = ["Points Possible", "", "", results.points]
    return _csv([header, possible, *rows], "utf-8") if rows else None


class Worksheet:
    """Moodle's offline grading worksheet, as downloaded or as a spreadsheet has saved it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._header, self._rows = self._table(self._text())
        self._columns = {name.casefold(): index for index, name in enumerate(self._header)}
        for row in self._rows:
            self._maximum(row)

    def _text(self) -> str:
        with self._path.open("rb") as file:
            data = file.read(_MAX_WORKSHEET_BYTES + 1)
        if len(data) > _MAX_WORKSHEET_BYTES:
            raise UsageError(f"{self._path} is over 50 MB, so it is not a grading worksheet")
        encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
        text = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1).best()
        if text is None or data.startswith((b"PK", b"\xd0\xcf")):
            raise UsageError(f'{self._path} is not a CSV file; save it as "CSV UTF-8"')
        return str(text)

    def _table(self, text: str) -> tuple[list[str], list[list[str]]]:
        spelling = {name.casefold(): name for name in (*_NEEDED, "Feedback comments")}
        csv.field_size_limit(_MAX_WORKSHEET_BYTES)  # online text comes in a cell
        for delimiter in ",;\t|":
            lines = io.StringIO(text, newline="")
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in rows:
                header = [spelling.get(cell.strip().casefold(), cell.strip()) for cell in row]
                if set(_NEEDED) <= set(header):
                    return header, self._body(header, list(rows))
        raise UsageError(
            f"{self._path} is not Moodle's grading worksheet, in English: "
            f"no row names the columns {', '.join(_NEEDED)}"
        )

    def _body(self, header: list[str], rows: list[list[str]]) -> list[list[str]]:
        body = []
        for row in rows:
            cells = row[: len(header)] + [""] * (len(header) - len(row))
            identifier = " ".join(cells[header.index("Identifier")].split())
            if re.fullmatch(r"\D+\d+", identifier):
                if any(cell.strip() for cell in row[len(header) :]):
                    raise UsageError(f"{self._path}: {identifier} has more cells than the header")
                cells[header.index("Identifier")] = identifier
                body.append(cells)
        if not body:
            raise UsageError(f"{self._path} lists no participant")
        return body

    def _maximum(self, row: list[str]) -> float | None:
        text = row[self._columns["maximum grade"]] if "maximum grade" in self._columns else ""
        if "scale" in self._columns:
            raise UsageError(f"{self._path} is graded on a scale; set its grade type to Point")
        if not text.strip():
            return None
        plain = unicodedata.normalize("NFKC", text).strip()
        # 1,000 may be one or a thousand.
        if not re.fullmatch(r"\d+(\.\d+|,(?!\d{3}$)\d+)?(E\+\d\d)?", plain):
            who = row[self._columns["identifier"]]
            raise UsageError(f'{self._path}: write the Maximum Grade of {who}, "{text}", like 100')
        return float(plain.replace(",", "."))

    def filled(self, results: Results) -> tuple[bytes, list[str]]:
        """The worksheet to upload, and what the instructor should know about it."""
        marks = {m.student.id: m for m in results.students if m.student.platform == "moodle"}
        rows, remarks = [list(row) for row in self._rows], set()
        for row in rows:
            mark = marks.pop(re.sub(r"\D", "", row[self._columns["identifier"]]), None)
            if mark is None or mark.status != "graded":
                continue
            maximum = self._maximum(row) or results.points
            if maximum != results.points:
                remarks.add(f"moodle.csv is scaled to Moodle's maximum grade, {number(maximum)}")
            row[self._columns["grade"]] = _cell(_settled(mark, maximum / (results.points or 1)))
            comments = self._columns.get("feedback comments")
            if comments is not None and not row[comments].strip():
                row[comments] = ", ".join(
                    f"{task.title}: {number(task.earned)} of {number(task.points)}"
                    for task in mark.tasks
                )
        remarks |= {f"{mark.student.name} is not in the worksheet" for mark in marks.values()}
        return _csv([self._header, *rows]), sorted(remarks)
