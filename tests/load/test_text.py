"""Files and notebooks, as editors save them and as students leave them."""

import inspect
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tdcheck.load import LoadError, load, text

CLEAN = "taux_é = 0.5\n\ndef learn(x):\n    if x:\n        return x * taux_é\n"


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    cells = [{"cell_type": "markdown", "source": "# Title"}, *code]
    return json.dumps({"nbformat": 4, "cells": cells}, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.py", CLEAN.encode("utf-8-sig")),
        ("crlf.py", CLEAN.replace("\n", "\r\n").encode()),
        ("cr.py", CLEAN.replace("\n", "\r").encode()),
        ("tabs.py", CLEAN.replace("    ", "\t").encode()),
        ("cookie.py", ("# coding: latin-1\n" + CLEAN).encode("latin-1")),
        ("übung 作业/hw-1.final.py", CLEAN.encode()),
        ("colab.py", ("!pip install gym\n%matplotlib inline\n" + CLEAN).encode()),
        ("bom.ipynb", b"\xef\xbb\xbf" + notebook(CLEAN)),
        ("crlf.ipynb", notebook(CLEAN.replace("\n", "\r\n"))),
        ("übung.IPYNB", notebook(CLEAN.replace("    ", "\t"))),
    ],
)
def test_however_saved_the_code_is_the_same(loaded, name, content):
    source = loaded(content, name)
    assert source.definitions == ["learn"]
    assert source.namespace["learn"](4) == 2
    assert inspect.getsource(source.namespace["learn"]).startswith("def learn(x):\n")


@pytest.mark.parametrize(
    ("name", "content", "words", "own_fault"),
    [
        ("a.py", "def f():\n    return 1 +\n", "SyntaxError", True),
        ("a.py", "x = = 1\ndef f(): pass\n", "SyntaxError", True),
        ("a.py", "def g(): pass\ndef f():\n    print 'hi'\n", "Python 2", False),
        ("a.py", "def g(): pass\ndef f():\n\tx = 1\n        return x\n", "Python 2", False),
        ("a.py", "def g(): pass\ndef f():\n    return 1 <> 2\n", "Python 2", False),
        ("a.py", CLEAN.encode("utf-16"), "UTF-8", False),
        ("a.py", CLEAN.encode("latin-1"), "UTF-8", False),
        ("a.py", "#" * (text.MAX_CODE_BYTES + 1), "limit of 1 MB", False),
        ("a.ipynb", '{"cells": [', "not a readable notebook", False),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_load_says_whose_fault_it_is(loaded, name, content, words, own_fault):
    with pytest.raises(LoadError, match=words) as caught:
        loaded(content, name)
    assert caught.value.own_fault is own_fault


def test_an_absent_location_is_named(home):
    with pytest.raises(LoadError, match="no_such_module"):
        load("no_such_module")


@pytest.mark.parametrize("body", ["    # your code here\n", "    q = \n", "    f(1,\n"])
def test_an_unfilled_function_costs_only_itself(loaded, body):
    source = loaded(f"def a(): return 1\ndef todo():\n{body}def b(): return 2\n")
    assert source.definitions == ["a", "b"]
    assert source.broken["todo"].own_fault is ("=" not in body)


def test_a_notebook_loads_around_magics_and_broken_cells(loaded):
    source = loaded(
        notebook(
            "import os\nif True:\n    !touch made\n%env A=1\nGAMMA = 0.9",
            "def todo():\n    x = # fill in",
            "%%bash\ntouch made\ntouch again",
            "%%time\nclass Agent:\n    gamma = GAMMA\ndef learn():\n    return GAMMA",
        ),
        "hw.ipynb",
    )
    learn = source.namespace["learn"]
    assert source.definitions == ["Agent", "learn"]
    assert learn() == 0.9
    assert source.where(learn.__code__.co_firstlineno) == "cell 4, line 4"
    assert source.where(source.broken["todo"].line) == "cell 2, line 2"
    assert "gamma = GAMMA" in inspect.getsource(source.namespace["Agent"])


def test_ordinary_code_imports_nothing_slow(write):
    cell = "%matplotlib inline\nimport matplotlib.pyplot as plt\nfrom scipy.stats import sem\n"
    path = write("hw.ipynb", notebook(cell + CLEAN))
    program = f"import sys, tdcheck.load as l; l.load({str(path)!r}); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    slow = {"IPython", "nbformat", "matplotlib", "scipy", "tdcheck.reference", "tdcheck.oracles"}
    assert "tdcheck.load" in imported
    assert slow.isdisjoint(imported)


def test_a_cell_that_is_written_to_a_file_runs_only_when_imported(loaded):
    source = loaded(
        notebook(
            "def learn(): return 'kept'",
            "%%writefile draft.py\ndef learn(): return 'draft'",
            "%%writefile steps.py\ndef first(): return 1",
            "%%writefile -a steps.py\ndef second(): return first() + 1",
            "from steps import second",
        ),
        "hw.ipynb",
    )
    assert source.namespace["learn"]() == "kept"
    assert source.namespace["second"]() == 2
    assert source.where(source.namespace["second"].__code__.co_firstlineno) == "cell 4, line 2"


@pytest.mark.parametrize(
    "magic",
    ["files = !ls", "np.sum?", "pip install gym", "!echo it's \\\n  long", "%time y = 1", "?len"],
)
def test_a_magic_costs_its_cell_nothing(loaded, magic):
    source = loaded(notebook(f"{magic}\nx = (7\n% 4)\ndef learn(): return x"), "hw.ipynb")
    assert source.namespace["learn"]() == 3


@pytest.mark.parametrize("line", ['x = t"{1}" +', "x = F'{d['k']}' +", "type Row = list[int] +"])
def test_syntax_of_a_newer_python_is_not_the_authors_fault(loaded, line, monkeypatch):
    monkeypatch.setattr(text, "sys", SimpleNamespace(version_info=(3, 11)))
    with pytest.raises(LoadError, match="newer Python") as caught:
        loaded(line)
    assert not caught.value.own_fault
