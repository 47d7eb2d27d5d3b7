"""Slow libraries are imported once, and no child can tell."""

import contextlib
import shutil
import sys

import pytest

from tdcheck.isolation import open_subjects, reads
from tdcheck.isolation.line import Line
from tdcheck.isolation.sandbox import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the fork server")

CODE = """
import sys
{}
def q_learning(env, episodes, alpha, gamma, epsilon, total=total):
    env.step(0)
"""
USING = """
import os
was_there = "torch" in sys.modules
import torch.nn
total = torch.nn.twice(21)
total = os.path.exists(f"saw-{was_there}-{total}")
"""


@pytest.fixture
def reads_of(tmp_path, monkeypatch):
    """What a child reads as it runs some code, where a small package stands in for torch."""
    library = tmp_path / "site-packages" / "torch"
    library.mkdir(parents=True)
    (library / "__init__.py").write_text("from torch import _speedups, nn")
    shutil.copy(pytest.importorskip("markupsafe._speedups").__file__, library)
    (library / "nn.py").write_text("def twice(x): return 2 * x")
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    code = tmp_path / "project" / "code.py"
    code.parent.mkdir()
    with contextlib.closing(Sandbox(None, line=Line(for_submissions=False))) as sandbox:

        def run(text):
            code.write_text(CODE.format(text))
            launcher = sandbox.launcher([], code=code)
            with reads.collecting() as read, open_subjects(str(code), launcher=launcher):
                pass
            return {each.path.rpartition("/")[2] for each in read}

        yield run


def test_a_later_child_gets_the_library_without_loading_it(reads_of):
    first, second = reads_of(USING), reads_of(USING)
    assert {"saw-False-42", "nn.py"} <= first
    assert "saw-False-42" in second and "nn.py" not in second
    assert reads.UNKNOWN.path in first & second  # compiled code may open files unseen
    assert reads.UNKNOWN.path not in reads_of("total = 0")
