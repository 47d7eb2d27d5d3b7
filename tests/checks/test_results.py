"""What code returns: policies as functions, state values, and a planner's costs."""

import pytest

LOWEST = (").max(1)", ").min(1)")
COSTS = (*LOWEST, "argmax", "argmin")


def outcome(report):
    return report.verdict, [finding.id for finding in (*report.faults, *report.warnings)]


@pytest.mark.parametrize("texts", [COSTS, (*COSTS, "+= p * r", "-= p * r")])
def test_a_planner_may_minimise_costs(check_changed, texts):
    assert outcome(check_changed("planner", *texts)) == ("pass", ["minimises"])


@pytest.mark.parametrize(("texts", "algorithm"), [(COSTS, "value-iteration"), (LOWEST, None)])
def test_a_planner_that_must_maximise_or_does_so_in_part_may_not(check_changed, texts, algorithm):
    report = check_changed("planner", *texts, algorithm=algorithm)
    assert outcome(report) == ("fail", ["min-for-max"])


@pytest.mark.parametrize(
    ("result", "faults"),
    [
        ("Q.max(1), lambda s: Q[s].argmax()", []),
        ("Q, lambda s: choose(Q[s])", []),
        ("Q, lambda s: Q[s].argmin()", ["worst-policy"]),
        ("lambda s: np.eye(len(Q[s]))[Q[s].argmin()]", ["worst-policy"]),
        ("Q.astype(int)", ["wrong-result"]),
    ],
)
def test_a_result_is_held_to_the_table_learned(check_changed, result, faults):
    report = check_changed("one_step", "return Q", f"return {result}")
    assert outcome(report) == ("fail" if faults else "pass", faults)


def test_wrong_state_values_alone_are_no_answer_to_what_was_asked(check_changed):
    report = check_changed("one_step", "return Q", "return Q.sum(1)", algorithm="q-learning")
    assert outcome(report) == ("fail", ["wrong-result"])


def test_how_a_variable_is_set_up_does_not_make_an_update_another_method(check_changed):
    setup = (
        "    def choose",
        "    B, coin = np.zeros_like(Q).copy(), random.random()\n    def choose",
    )
    slip = ("gamma * ahead", "gamma * ahead * ahead + B[s][a]")
    assert outcome(check_changed("one_step", *setup, *slip)) == ("fail", ["wrong-update"])


def test_returns_for_a_game_that_pays_at_its_end_are_not_held_to_other_worlds(check_changed):
    texts = (", gamma):", "):", "rewards[t] + gamma * G", "rewards[-1]")
    assert outcome(check_changed("monte_carlo", *texts)) == ("unchecked", [])
