"""A table may be one attribute of many objects."""

import pytest

CELLS = """
import random

class Cell:
    def __init__(self):
        self.value = 0

gamma, alpha, cells = 0.7, 0.5, [Cell() for _ in range(6)]
cells[5] = Cell()
for i, cell in enumerate(cells):
    cell.near = cells[max(i - 1, 0)], cells[min(i + 1, 5)]
"""
PLANNER = """
for _ in range(20):
    for cell in cells[:5]:
        cell.value = max(-1 + gamma * other.value for other in cell.near)
"""
SAMPLED = """
for _ in range(20):
    cell = cells[0]
    while cell is not cells[5]:
        other = random.choice(cell.near)
        cell.value += alpha * (-1 + gamma * other.value - cell.value)
        cell = other
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PLANNER, ("value-iteration", "pass")),
        (PLANNER.replace("gamma * ", "1 * "), ("value-iteration", "gamma-missing")),
        (SAMPLED, ("td0", "pass")),
    ],
    ids=["planner", "undiscounted", "sampled"],
)
def test_values_in_attributes_are_judged_as_any_are(watch, code, expected):
    assert watch(CELLS + code) == [expected]
