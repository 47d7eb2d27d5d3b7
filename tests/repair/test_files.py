"""Applying a fix changes its lines, and no other byte."""

import json
import os

import pytest

from tdcheck.model.report import Edit
from tdcheck.repair import apply

CODE = "# coding: {}\nname = 'é'\nbest = min(row)\nlast = 1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("last", [True, False])
def test_a_file_keeps_its_encoding_and_line_ends(tmp_path, encoding, end, last):
    def saved(text):
        return (
            (text.format(encoding.removesuffix("-sig")) + "\n" * last)
            .replace("\n", end)
            .encode(encoding)
        )

    path = tmp_path / "code.py"
    path.write_bytes(saved(CODE))
    edits = [
        Edit(str(path), 3, ("best = min(row)",), ("best = max(row)",)),
        Edit(str(path), 5, (), ("more = 2",)),
    ]
    assert apply(edits + edits) == [str(path)]
    assert path.read_bytes() == saved(CODE.replace("min", "max") + "\nmore = 2")


@pytest.mark.parametrize(
    "style",
    [{"indent": 1, "ensure_ascii": False}, {"indent": 2}, {"separators": (",", ":")}],
    ids=["jupyter", "escaped", "compact"],
)
@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_keeps_the_rest_of_its_json(tmp_path, style, as_lines):
    def saved(code):
        source = code.splitlines(keepends=True) if as_lines else code
        output = {"text": ['"source": ["best = min(row)"] é'], "execution_count": 1.50}
        cells = [
            {"cell_type": "markdown", "source": ["best = min(row)"]},
            {"cell_type": "code", "source": []},
            {"outputs": [output], "source": source, "cell_type": "code"},
        ]
        return json.dumps({"metadata": {"cells": []}, "cells": cells}, **style).encode()

    path = tmp_path / "work.ipynb"
    path.write_bytes(saved("γ = 1\nbest = min(row)"))
    apply([Edit(str(path), 2, ("best = min(row)",), ("best = max(row)", 'δ = "x"'), cell=2)])
    assert path.read_bytes() == saved('γ = 1\nbest = max(row)\nδ = "x"')


def test_nothing_is_touched_if_one_file_has_changed_or_two_fixes_collide(tmp_path):
    first, second = tmp_path / "a.py", tmp_path / "b.py"
    for path in (first, second):
        path.write_text("x = 1\n")
    good = Edit(str(first), 1, ("x = 1",), ("x = 2",))
    with pytest.raises(ValueError, match=r"b\.py no longer has"):
        apply([good, Edit(str(second), 1, ("x = 0",), ("x = 2",))])
    with pytest.raises(ValueError, match="two fixes change line 1"):
        apply([good, Edit(str(first), 1, ("x = 1",), ("x = 3",))])
    assert first.read_text() == "x = 1\n"


def test_a_link_and_its_files_mode_are_kept(tmp_path):
    real, link = tmp_path / "real.py", tmp_path / "link.py"
    real.write_text("x = 1\n")
    real.chmod(0o750)
    link.symlink_to(real)
    apply([Edit(str(link), 1, ("x = 1",), ("x = 2",))])
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "x = 2\n",
        0o750,
    )
    assert sorted(os.listdir(tmp_path)) == ["link.py", "real.py"]
