"""The command, the Python API and the pytest plugin, as users call them."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tdcheck
from tdcheck.catalogue_page import page

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/cliff_agents.py"


def command(*arguments, cwd=None):
    line = [sys.executable, "-m", "tdcheck", "check", "--no-cache", "--no-find-fix"]
    line += map(str, arguments)
    return subprocess.run(line, capture_output=True, encoding="utf-8", cwd=cwd, check=False)


def test_json_is_all_that_is_printed_and_a_failure_outranks_the_rest(tmp_path):
    (tmp_path / "empty.py").write_text("print('hello')\n")
    done = command(EXAMPLE, "empty.py", "--json", cwd=tmp_path)
    results = json.loads(done.stdout)["results"]
    assert done.returncode == 1
    assert [(r["target"], r["algorithm"], r["verdict"]) for r in results] == [
        (f"{EXAMPLE}:q_learning", "q-learning", "pass"),
        (f"{EXAMPLE}:sarsa", "sarsa", "fail"),
        ("empty.py", None, "unchecked"),
    ]
    assert results[1]["faults"][0]["id"] == "next-action-redrawn"


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ([f"{EXAMPLE}:q_learning"], 0, "PASS  q_learning"),
        ([f"{EXAMPLE}:q_learning", "--as", "sarsa"], 1, "--as sarsa --seed 0"),
        ([ROOT / "tests/checks/test_statistics.py"], 3, "UNCHECKED"),
        (["absent.py"], 2, "absent.py"),
        ([f"{EXAMPLE}:absent"], 2, "q_learning"),
        ([EXAMPLE, "--as", "ppo"], 2, "ppo"),
    ],
)
def test_exit_codes(arguments, code, text):
    done = command(*arguments)
    assert done.returncode == code
    assert text in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_the_codes_own_words_stay_text(check_source):
    report = check_source("""
        def learn(env, episodes):
            env.reset()
            env.step(0)
            raise ValueError("<script>\\x1b[2J")
    """)
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)
    assert "(line 5)" in report.cause


def test_a_path_with_several_learners_needs_a_name():
    with pytest.raises(ValueError, match="several learners"):
        tdcheck.check(EXAMPLE, find_fix=False)


def test_the_plugin_in_a_project_with_its_own_reference_module(pytester):
    pytester.makepyfile(
        reference=EXAMPLE.read_text(encoding="utf-8"),
        test_mine="""
        import tdcheck
        from reference import q_learning, sarsa

        quick = {"thorough": False, "find_fix": False}

        @tdcheck.parametrize_with_checks([q_learning, sarsa], **quick)
        def test_learners(check): check()

        known = {"on-policy": "draws the action twice"}
        @tdcheck.parametrize_with_checks(sarsa, algorithm="sarsa", expected_failures=known,
                                         **quick)
        def test_expected(check): check()
        """,
    )
    result = pytester.runpytest_subprocess("-n2", "--junitxml=out.xml", "--tdcheck-seed=5")
    result.assert_outcomes(passed=18, failed=1, skipped=1, xfailed=1)
    cases = ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    (failed,) = (case for case in cases if case.find("failure") is not None)
    assert failed.get("name") == "test_learners[sarsa-on-policy]"
    assert "--seed 5" in failed.find("failure").text


def test_the_plugin_fails_what_it_could_not_check(pytester):
    pytester.makepyfile("""
        import tdcheck

        def learn(env, episodes):
            raise NotImplementedError

        @tdcheck.parametrize_with_checks(learn, algorithm="td0")
        def test_learner(check): check()
    """)
    pytester.runpytest_inprocess("-k", "update").assert_outcomes(failed=1, deselected=5)


def test_the_plugin_imports_nothing_heavy():
    code = "import sys, tdcheck.ui.pytest_plugin; print({'numpy', 'gymnasium'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_catalogue_page_is_current():
    assert (ROOT / "docs/catalogue.md").read_text(encoding="utf-8") == page()
