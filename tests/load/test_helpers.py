"""A later cell may give its helper the name of an earlier one."""

from tdcheck.load import load

CELLS = """
def target(): return "sampled"
def episode(): return [target() for _ in "."]
def first(): return episode()
print(first())
def target(): return "greedy"
def second(): return episode()
print(second())
"""


def functions(tmp_path, code):
    (tmp_path / "tasks.py").write_text(code, encoding="utf-8")
    source = load(str(tmp_path / "tasks.py"))
    assert source.definitions == ["target", "episode", "first", "second"]
    return source.namespace["first"](), source.namespace["second"]()


def test_each_function_keeps_the_helpers_that_it_was_called_with(tmp_path):
    assert functions(tmp_path, CELLS) == (["sampled"], ["greedy"])


def test_a_function_called_again_takes_the_mended_helper(tmp_path):
    assert functions(tmp_path, CELLS + "print(first())") == (["greedy"], ["greedy"])
