import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tdcheck.grading import gradescope
from tdcheck.grading.results import Results

NOBODY = "65534"
WITHOUT_KERNEL_HELP = """
import runpy
from tdcheck.isolation.sandbox import Confinement
Confinement.available = Confinement
runpy.run_module("tdcheck.grading.gradescope", run_name="__main__")
"""


@pytest.fixture
def autograder(tdcheck, example, tmp_path):
    path = tmp_path / "autograder.zip"
    assert tdcheck("gradescope", example / "assignment.toml", "--out", path).exit_code == 0
    return path


def test_the_zip_has_its_scripts_and_keeps_its_seed(tdcheck, example, autograder):
    with zipfile.ZipFile(autograder) as packed:
        seed = packed.read("seed.txt")
        for script in ("setup.sh", "run_autograder"):
            assert packed.getinfo(script).external_attr >> 16 & 0o111
        assert not [name for name in packed.namelist() if "submissions" in name]
    tdcheck("gradescope", example / "assignment.toml", "--out", autograder)
    with zipfile.ZipFile(autograder) as packed:
        assert packed.read("seed.txt") == seed


def test_a_suspicion_reaches_the_instructor_and_hides_nothing_from_the_student():
    stored = (Path(__file__).parent / "formats" / "results-1.json").read_bytes()
    right = msgspec.json.decode(stored, type=Results).students[1]
    plain = gradescope.report(right)
    flagged = gradescope.report(replace(right, status="review", reasons=("a copy",)))
    assert flagged.pop("extra_data")["reasons"] == ("a copy",)
    assert flagged.items() <= plain.items()


@pytest.mark.skipif(sys.platform != "linux", reason="runs bash")
def test_setup_installs_python_with_dnf_where_there_is_no_apt(autograder, tmp_path, write):
    with zipfile.ZipFile(autograder) as packed:
        script = packed.read("setup.sh").decode().replace("/usr/", f"{tmp_path}/usr/")
    tools = {"id": "", "dnf": f'echo "$@" > {tmp_path}/asked'}
    for name, body in tools.items():
        write(tmp_path / "bin", {name: f"#!/bin/sh\n{body}\n"}).joinpath(name).chmod(0o755)
    only = {"PATH": str(tmp_path / "bin"), "AUTOGRADER_ROOT": str(tmp_path)}
    subprocess.run(["/bin/bash", "-c", script], env=only, capture_output=True)
    assert (tmp_path / "asked").read_text().startswith("install -y python3")


def test_another_file_is_not_overwritten(tdcheck, example, tmp_path, write, zipped):
    write(tmp_path, {"class.zip": (data := zipped({"a.py": ""}))})
    result = tdcheck("gradescope", example / "assignment.toml", "--out", tmp_path / "class.zip")
    assert (result.exit_code, (tmp_path / "class.zip").read_bytes()) == (2, data)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
def test_it_grades_with_nothing_but_an_unprivileged_user(autograder, tmp_path, write, right):
    with zipfile.ZipFile(autograder) as packed:
        packed.extractall(tmp_path / "source")
    spy = f"""
def sarsa(env, num_episodes, alpha, gamma, epsilon):
    import io
    env.reset(), env.step(0)
    raise ValueError(io.FileIO({str(tmp_path / "source" / "seed.txt")!r}).read())
"""
    write(tmp_path, {"submission/hw.py": right + spy}).chmod(0o700)
    subprocess.run(
        [sys.executable, "-P", "-c", WITHOUT_KERNEL_HELP, tmp_path, NOBODY],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "source" / "packages")},
        check=True,
    )
    text = (tmp_path / "results" / "results.json").read_text(encoding="utf-8")
    results = json.loads(text)
    assert results["score"] == 10
    assert [test["status"] for test in results["tests"][:2]] == ["passed", "failed"]
    assert "Permission denied" in results["tests"][1]["output"]
    assert (tmp_path / "source" / "seed.txt").read_text().strip() not in text
