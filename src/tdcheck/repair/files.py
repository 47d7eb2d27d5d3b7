"""Read the lines of a file or notebook, and change some of them and nothing else."""

from __future__ import annotations

import difflib
import io
import json
import os
import re
import shutil
import tempfile
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tdcheck.model.report import Edit
from tdcheck.repair import notebook_json

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _encoding(path: Path, content: bytes) -> str:
    if _is_notebook(path):
        return json.detect_encoding(content)
    return tokenize.detect_encoding(io.BytesIO(content).readline)[0]


def cells(path: Path, content: bytes) -> dict[int, list[str]]:
    """The lines of each code cell, counted from 1. A plain file is cell 0."""
    text = content.decode(_encoding(path, content))
    if not _is_notebook(path):
        return {0: _LINE_END.split(text)}
    sources = notebook_json.cell_sources(text)
    return {cell: _LINE_END.split("".join(s.value)) for cell, s in enumerate(sources, 1)}


def differences(file: str, cell: int, old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            yield Edit(file, i + 1, tuple(old[i:j]), tuple(new[k:m]), cell)


def edited(path: Path, content: bytes, edits: Iterable[Edit]) -> bytes:
    encoding = _encoding(path, content)
    text = content.decode(encoding)
    later_first = sorted(edits, key=lambda edit: (edit.cell, edit.line), reverse=True)
    for edit in later_first:
        if _is_notebook(path):
            sources = notebook_json.cell_sources(text)
            if not 0 < edit.cell <= len(sources):
                raise _has_changed(edit)
            source = sources[edit.cell - 1]
            text = notebook_json.with_source(text, source, _changed("".join(source.value), edit))
        else:
            text = "".join(_changed(text, edit))
    return text.encode(encoding)


def _has_changed(edit: Edit) -> ValueError:
    return ValueError(f"{edit.file} no longer has the lines that were checked; check it again")


def _changed(text: str, edit: Edit) -> list[str]:
    """New lines end as their neighbour does, and a last line with no end still has none."""
    lines, start = _LINE.findall(text), edit.line - 1
    stop = start + len(edit.old)
    if start > len(lines) or tuple(line.rstrip("\r\n") for line in lines[start:stop]) != edit.old:
        raise _has_changed(edit)
    end = next(iter(_LINE_END.findall("".join(lines[start:] + lines[::-1]))), "\n")
    is_open = not text.endswith(("\r", "\n"))
    lines[-1] += end * is_open
    lines[start:stop] = [line + end for line in edit.new]
    return [*lines[:-1], lines[-1].rstrip("\r\n")] if is_open and lines else lines


def apply(edits: Iterable[Edit]) -> list[str]:
    """Make the edits, and return the files changed. On ValueError, no file has been touched."""
    by_file: dict[Path, list[Edit]] = {}
    for edit in dict.fromkeys(edits):
        by_file.setdefault(Path(os.path.realpath(edit.file)), []).append(edit)
    for own in by_file.values():
        own.sort(key=lambda edit: (edit.cell, edit.line))
        for first, second in pairwise(own):
            if first.cell == second.cell and second.line < first.line + max(len(first.old), 1):
                place = f"line {second.line} of {second.file}"
                raise ValueError(
                    f"two fixes change {place}; fix one learner at a time, as FILE:NAME"
                )
    try:
        contents = {path: edited(path, path.read_bytes(), own) for path, own in by_file.items()}
        for path in contents:
            if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
                raise PermissionError(13, "Permission denied", str(path))
        for path, content in contents.items():
            _replace(path, content)
    except OSError as error:
        raise ValueError(f"cannot change {error.filename}: {error.strerror}") from None
    return [own[0].file for own in by_file.values()]


def _replace(path: Path, content: bytes) -> None:
    """All at once, so that an interruption leaves the old file whole."""
    with tempfile.TemporaryDirectory(prefix=".tdcheck-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        shutil.copymode(path, draft)
        os.replace(draft, path)


def unified(name: str, before: dict[int, list[str]], after: dict[int, list[str]]) -> Iterator[str]:
    for cell, old in before.items():
        label = f"{name}, code cell {cell}" if cell else name
        # What follows the last line end is no line.
        was, now = (lines[:-1] if lines[-1:] == [""] else lines for lines in (old, after[cell]))
        yield from difflib.unified_diff(was, now, label, label, n=1, lineterm="")
