"""What a plain install leaves out, and what CI may not leave out."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from click.testing import CliRunner

from tdcheck.ui.cli import app

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
HEAVY = ("numba", "llvmlite", "matplotlib", "pandas")


def test_a_plain_install_is_light_and_solves(tmp_path):
    assert not [line for line in PROJECT["dependencies"] if line.startswith(HEAVY)]
    program = f"""
import sys
sys.modules.update(dict.fromkeys({HEAVY}))
from tdcheck.ui.cli import main
main()
"""
    command = [sys.executable, "-c", program, "solve", "tdcheck/RandomWalk-v0", "--gamma=0.5"]
    printed = subprocess.check_output([*command, "--set=n_states=1001"], cwd=tmp_path)
    assert b"1003 states" in printed


def test_reproduce_names_the_extra_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "tdcheck.experiments", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = CliRunner().invoke(app, ["reproduce", "--out", str(tmp_path / "figures")])
    assert result.exit_code == 2 and not list(tmp_path.iterdir())
    assert 'matplotlib: pip install "tdcheck[experiments]"' in result.output


def test_an_experiment_follows_a_compiled_solver_with_nowhere_to_cache(tmp_path):
    program = """
from numba.core import caching
def refuse(_):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse

from tdcheck.oracles import compiled, large, tasks
walk = tasks.driving_home().mdp
large._mixes_quickly(compiled.Model.of(walk, 0.9))

from tdcheck.experiments import run
from tdcheck.reference.td import td0
print(run(td0, walk, runs=1, policy=[0] * 6, episodes=5, alpha=1, gamma=1).table.mean[0])
"""
    quick = os.environ | {"NUMBA_OPT": "0"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=quick)
    assert float(printed) == 43


def test_ci_fails_where_the_confinement_tests_skip(pytester):
    (option,) = re.findall(r'--fail-skips=".*"', (ROOT / ".ci" / "run").read_text(encoding="utf-8"))
    shutil.copy(ROOT / "conftest.py", pytester.path)
    skipping = "import pytest\n@pytest.mark.skip({!r})\ndef test_it(): pass"
    pytester.makepyfile(
        test_kernel=skipping.format("needs Landlock and seccomp"),
        test_browser=skipping.format("needs chromium"),
        test_library="import pytest\npytest.importorskip('landlockpy.absent')",
    )
    result = pytester.runpytest_subprocess(
        option.replace('"', ""), "--continue-on-collection-errors"
    )
    result.assert_outcomes(errors=2, skipped=1)
