import functools
from pathlib import Path

import pytest

from tdcheck import load
from tdcheck.targets.calling.discovery import discover
from tdcheck.targets.judging import examine
from tdcheck.verdict.conviction import convict

SPECIMENS = (Path(__file__).parent / "specimens.py").read_text(encoding="utf-8")


@pytest.fixture
def functions_of(tmp_path):
    def find(text, name=None, bind=None, learners=()):
        file = tmp_path / f"code{len(list(tmp_path.iterdir()))}.py"
        file.write_text(text, encoding="utf-8")
        return discover(load.load(str(file)), name, bind or {}, lambda _: list(learners))[1]

    return find


@pytest.fixture
def specimen():
    """One function of specimens.py, with each old piece of text replaced by the next."""

    def text(name, *edits):
        head, *functions = SPECIMENS.split("\n\n\n")
        (chosen,) = (each for each in functions if each.startswith(f"def {name}("))
        pairs = list(zip(edits[::2], edits[1::2], strict=True))
        assert all(old in chosen for old, _ in pairs)
        return f"{head}\n\n\n{functools.reduce(lambda t, pair: t.replace(*pair), pairs, chosen)}\n"

    return text


@pytest.fixture
def report_on(functions_of):
    def report(text, name=None, bind=None, **options):
        (function,) = functions_of(text, name, bind)
        return convict(examine(function, **options), target=function.signature.name)

    return report
