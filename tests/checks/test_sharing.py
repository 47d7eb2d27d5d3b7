"""Copies that are none, beside habits that look like them."""

import ast

import pytest

from tdcheck.checks.sharing import slips

LOOP = """
Q = {}
for episode in range(9):
    {}
    Q[s][a] += 1
    {}
"""
ARRAY, ROWS = "np.zeros((3, 2))", "{s: [0, 0] for s in S}"


@pytest.mark.parametrize(
    ("said", "parts"),
    [
        ("keeps no copy", (ARRAY, "", "best_Q = Q")),
        ("keeps no copy", (ARRAY, "", "history.append((episode, Q))")),
        ("only the outside", (ROWS, "old = Q.copy()", "")),
        ("one object for all", ("[[0, 0]] * 3", "", "")),
        ("one object for all", ("dict.fromkeys(S, [0, 0])", "", "")),
        ("", (ARRAY, "old = Q.copy()", "table = Q")),
        ("", (ARRAY, "old = Q; Q = Q.copy()", "")),
        ("", (ARRAY, "", "if done: history.append(Q); break")),
        ("", (ROWS, "old = deepcopy(Q)", "")),
        ("", ("[[0, 0]] * 3", "Q[s] = [0, 0]", "")),
        ("", ("[[0] * 2 for s in S]", "", "")),
    ],
)
def test_only_a_copy_that_is_none_is_told(said, parts):
    found = [*slips(ast.parse(LOOP.format(*parts)))]
    assert [said in each for each in found] == [True] * bool(said)
