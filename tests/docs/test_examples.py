"""Runs each page's fenced examples in order, in a folder of its own.

| Fence | Is |
| --- | --- |
| `python` | executed. Its adapters and tests must pass, and a comment that is a number hold |
| `python title="a.py"` | saved under that name |
| lines of `tdcheck …` | run. After `$ tdcheck …` come lines that it must print |
| no language | lines that the page's commands must have printed |
| `json`, `toml`, `yaml` | held to the real output, read as settings, or run as a workflow |
| `sh` | not run, since it installs packages; the files that it names must exist |
| `text` | no example |
"""

import ast
import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

import tdcheck
from tdcheck.algorithms import one_step
from tdcheck.repository.settings import settings_for
from tdcheck.ui.cli import app

ROOT, GIVEN = Path(__file__).parents[2], Path(__file__).with_name("given")
TEXTS = {p.name: p.read_text("utf-8") for p in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
FENCES = {
    page: fences
    for page, text in sorted(TEXTS.items())
    if (fences := [token for token in MarkdownIt().parse(text) if token.type == "fence"])
}
PROJECT = (GIVEN / "my_project.py").read_text("utf-8")
SARSA = PROJECT.partition("class Agent")[0]
CELL = {"cell_type": "code", "source": SARSA}
COURSE = 'title = "SARSA"\n[[task]]\nalgorithm = "sarsa"\npoints = 10\n'
# The files that each page takes its reader to have.
FILES = {
    "README.md": {"submissions/ann.py": SARSA},
    "adapters.md": {
        "agent.py": SARSA.replace("alpha", "beta").replace(
            "epsilon):\n    Q", "epsilon, n_planning):\n    Q"
        )
    },
    "checking.md": {"hw3.ipynb": json.dumps({"cells": [CELL]}), "plots.py": ""}
    | {"hw3.py": SARSA.replace("gamma * future", "future")},
    "ci.md": {
        "rl/td.py": SARSA.replace("alpha", "beta"),
        "plots.py": "",
        ".gitignore": "runs/",
        "runs/old.py": "",
        ".git/HEAD": "",
    },
    "grading.md": {"solution.py": SARSA, "submissions/ann.py": SARSA, "extra.txt": "pandas"},
}


class Reader:
    """Does what a page says."""

    def __init__(self, page):
        self.page, self.printed, self.names = page, [], {}

    def follow(self, fence):
        language, _, title = fence.info.partition(" title=")
        if title:
            Path(title.strip('"')).write_text(fence.content, "utf-8")
        elif language in ("", "console"):
            self.console(fence.content)
        elif language != "text":
            getattr(self, language)(fence.content)

    def console(self, text):
        for line in filter(str.strip, text.splitlines()):
            if not re.match(r"(\$ )?(tdcheck|pip|python) ", line):
                assert line.rstrip() in self.printed or not self.printed, "\n".join(self.printed)
                continue
            for command in line.removeprefix("$ ").split(" && "):
                program, *arguments = shlex.split(command, comments=True)
                if program == "tdcheck":  # the rest installs it, or runs these tests
                    self.tdcheck(*(word.strip("[]") for word in arguments))

    def tdcheck(self, *arguments):
        if "submissions.zip" in arguments:
            shutil.make_archive("submissions", "zip", "submissions")
        shutil.rmtree("results", ignore_errors=True)
        one_core = ["--jobs=1"] * (arguments[0] in ("check", "grade"))
        result = CliRunner().invoke(app, [*arguments, *one_core], catch_exceptions=False)
        if "--trust-submissions" in result.stderr:
            pytest.skip("this system cannot confine submissions")
        allowed = (0, 1) if re.search(r'^FAIL|"fail"', TEXTS[self.page], re.MULTILINE) else (0,)
        assert result.exit_code in allowed or "--assignment" in arguments, result.output
        assert result.exit_code != 2, result.output
        self.printed += map(str.rstrip, result.output.splitlines())
        return result.stdout

    def python(self, code):
        if "LearningAlgorithm(" in code:  # it is written among the others
            self.names = dict(vars(one_step))
        if "parametrize_with_checks" in code:
            file = Path(f"test_{Path(self.page).stem}_example.py")
            file.write_text(f"from names import *\n{code}", "utf-8")
            assert pytest.main(["-q", str(file)]) == pytest.ExitCode.OK
            return
        file = Path(f"example_{len(code)}.py").absolute()
        file.write_text(code, "utf-8")
        self.names = self.names or vars(__import__("names")) | {"__name__": "example"}
        for statement in ast.parse(code).body:
            self.statement(statement, code.splitlines()[statement.end_lineno - 1], str(file))

    def statement(self, node, line, file):
        if shown := re.search(r"  # (-?\d+(?:\.(\d+))?)$", line):
            is_printed = line.startswith("print(")
            value = eval(ast.unparse(node.value.args[0] if is_printed else node), self.names)
            assert round(value, len(shown[2] or "")) == float(shown[1])
        exec(compile(ast.Module([node], []), file, "exec"), self.names)
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            self.names[node.name]()
        elif isinstance(node, ast.FunctionDef) and node.decorator_list:
            report = tdcheck.check(self.names[node.name], find_fix=False)
            assert report, report

    def json(self, text):
        real = json.loads(self.tdcheck("check", "hw3.py", "plots.py", "--json"))
        assert_alike(json.loads(text), real)

    def toml(self, text):
        if "tool" in tomllib.loads(text):
            Path("pyproject.toml").write_text(text, "utf-8")
            assert settings_for(["."]).file
            return
        from tdcheck.grading import assignment

        for name in ("solution.py", "homework.py"):
            Path(name).touch()
        Path("shown.toml").write_text(text if "[[task]]" in text else COURSE + text, "utf-8")
        assert assignment.read_assignment(Path("shown.toml"))

    def yaml(self, text):
        document = yaml.safe_load(text)
        for step in document.get("steps", []):
            self.console(step.get("run", ""))
            assert all(map(Path.exists, map(Path, step.get("with", {}).values())))
        offered = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
        for hook in (hook for repo in document.get("repos", []) for hook in repo["hooks"]):
            self.console(next(each["entry"] for each in offered if each["id"] == hook["id"]))

    def sh(self, text):
        for folder, names in re.findall(r"(examples/[\w/]+)(?:\{(.*)\})?\.py", text):
            assert all(Path(f"{folder}{name}.py").exists() for name in names.split(","))


def assert_alike(shown, real):
    """The same keys and types, all the way down."""
    assert type(shown) is type(real)
    if isinstance(shown, dict) and shown and "update" not in shown:
        assert shown.keys() == real.keys()
        for key in shown:
            assert_alike(shown[key], real[key])
    elif isinstance(shown, list):
        for pair in zip(shown, real, strict=False):
            assert_alike(*pair)


@pytest.fixture
def blank_figures(monkeypatch):
    """They take a minute to compile and draw, and tests/experiments holds each one."""
    from matplotlib.figure import Figure

    monkeypatch.setattr("tdcheck.experiments.figures.draw", lambda name, **_: Figure((1, 1)))


@pytest.mark.parametrize("page", FENCES)
def test_the_examples_work_as_shown(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if any("tdcheck reproduce" in fence.content for fence in FENCES[page]):
        request.getfixturevalue("blank_figures")
    if any("examples/" in fence.content for fence in FENCES[page]):
        shutil.copytree(ROOT / "examples", "examples")
    for name, text in FILES.get(page, {}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    monkeypatch.syspath_prepend(GIVEN)
    reader = Reader(page)
    for fence in FENCES[page]:
        print(f"{page}:{fence.map[0] + 1}", file=sys.stderr)
        reader.follow(fence)
