"""Code that is right on ordinary probes, held to the edges of their space."""

import pytest
from hypothesis import find, settings
from hypothesis.database import InMemoryExampleDatabase

from tdcheck.checks.space import EDGES
from tdcheck.strategies import probe_fields

BEST = "max(Q[s2])"
NEXT = "choose(Q[s2])"
RATE = "+= alpha"
COIN = "random.random() < epsilon"
LOOP = "for _ in range(episodes):"
NUMBERED = "for episode in range(episodes):"
ROUNDED = "= round(Q[s][a] + alpha * (target - Q[s][a]), 3)"
TABLE = "np.zeros((env.observation_space.n, env.action_space.n))"


def warnings(report):
    return {warning.id: warning.message for warning in report.warnings}


@pytest.mark.parametrize(
    "learner",
    [
        "one_step",
        "double",
        "monte_carlo",
        "n_step",
        "off_policy",
        "off_policy_control",
        "batch",
        "planner",
    ],
)
def test_right_code_passes_every_edge_without_a_warning(check_changed, learner):
    report = check_changed(learner)
    assert (report.verdict, report.warnings) == ("pass", ()), report


@pytest.mark.parametrize(
    ("learner", "texts", "words"),
    [
        ("one_step", (BEST, "max(-99, *Q[s2])"), "below −1000"),
        ("one_step", (BEST, f"min(500, {BEST})"), "above 1000"),
        ("one_step", (BEST, "max(Q[s2][:4])"), "18 actions"),
        ("one_step", ("np.argmax(row)", "np.argmax(row[:4])"), "10 actions"),
        ("one_step", ("gamma * ahead", "gamma % 1 * ahead"), "γ is 1"),
        ("one_step", ("gamma * ahead", "ahead / (1 / gamma)"), "crashes when γ is 0"),
        ("one_step", (LOOP, NUMBERED, BEST, f"{BEST} * (episode < 400)"), "440 episodes"),
        ("one_step", ("0.0 if ended", "0.0 if ended or r == -100"), "a number in its code"),
        ("one_step", (BEST, "max(Q[s2 % 256])"), "260 states"),
        ("one_step", ("np.argmax(row)", "np.argmax(row.round(2))"), "thousandths"),
        ("one_step", ("range(len(row))", "range(min(len(row), 4))"), "unevenly with 10 actions"),
        (
            "planner",
            ("while True:", "for sweep in range(101):", "< theta", "< theta or sweep == 100"),
            "hundreds of sweeps",
        ),
        ("monte_carlo", ("np.zeros_like(Q)", "np.zeros_like(Q, np.int8)"), "hundreds of visits"),
        ("n_step", ("    V = np", "    n = max(n, 2)\n    V = np"), "n is 1"),
        ("planner", ("P[0]), len(P)))", "P[0]), len(P)))[:, :] + 0 / (1 - gamma)"), "γ is 1"),
    ],
)
def test_a_slip_at_an_edge_is_a_warning_that_says_where(check_changed, omit, learner, texts, words):
    if "row" not in texts[0]:  # the slip is not in the choice of an action
        omit("exploration")
    report = check_changed(learner, *texts)
    assert report.verdict == "pass", report
    assert words in warnings(report)["wrong-at-edge"]


@pytest.mark.parametrize(
    ("texts", "warning"),
    [
        (
            (
                "epsilon):",
                "epsilon, kept={}):",
                TABLE,
                f"kept.setdefault(env.observation_space.n * env.action_space.n, {TABLE})",
            ),
            "remembers-calls",
        ),
        ((LOOP, f"{NUMBERED}\n        alpha /= episode + 1"), "alpha-vanishes"),
        ((LOOP, f"{NUMBERED}\n        epsilon /= episode + 1"), "epsilon-vanishes"),
        ((", epsilon):", "):", COIN, "True"), "never-exploits"),
        (("r + gamma", "(r or -0.01) + gamma"), "own-rewards"),
        ((NEXT, f"{NEXT} if s2 else int(np.argmax(Q[0]))"), "exploration-gap"),
        (("return Q", "return 100 * Q / abs(Q).max()"), "result-rescaled"),
        (("argmax", "argmin", BEST, "min(Q[s2])"), "minimises"),
        (("return Q", "return None"), "table-not-returned"),
        (("return Q", "return Q / episodes"), "result-rescaled"),
        (("return Q", "return Q.mean(1)"), "wrong-state-values"),
        (("+= alpha * (target - Q[s][a])", ROUNDED), "half-precision"),
    ],
)
def test_what_may_be_meant_is_a_warning(check_changed, texts, warning):
    report = check_changed("one_step", *texts)
    assert (report.verdict, list(warnings(report))) == ("pass", [warning]), report


def test_exploration_that_is_over_within_an_episode_is_no_pass(check_changed, omit):
    omit("edges")
    report = check_changed(
        "one_step", "            a2 =", "            epsilon *= 0.6\n            a2 ="
    )
    assert (report.verdict, report.checks["exploration"]) == ("unchecked", "unchecked")


@pytest.mark.parametrize(("coin", "verdict"), [(COIN, "pass"), (f"{COIN} * 2.5", "fail")])
def test_exploration_is_judged_after_a_warm_up(check_changed, coin, verdict):
    report = check_changed("one_step", LOOP, NUMBERED, COIN, f"episode < 50 or {coin}")
    assert (report.verdict, list(warnings(report))) == (verdict, ["warm-up"])


@pytest.mark.parametrize(
    ("epsilon", "verdict"), [("(epsilon or 0.1)", "fail"), ("max(epsilon, 0.1)", "pass")]
)
def test_a_default_for_an_epsilon_of_0_is_no_floor(check_changed, epsilon, verdict):
    assert check_changed("one_step", "< epsilon", f"< {epsilon}").verdict == verdict


def test_a_schedule_that_starts_late_is_still_right(check_changed):
    report = check_changed("one_step", LOOP, NUMBERED, RATE, f"{RATE} / (1 + episode // 100)")
    assert (report.verdict, report.warnings) == ("pass", ())


def test_an_edge_that_the_promised_world_lacks_is_not_held_against_the_code(check_promised):
    skipping = ("Q[s][a] +=", "if r: Q[s][a] +=")
    assert check_promised("one_step", *skipping, highest_reward=-1.0).verdict == "pass"
    assert check_promised("one_step", *skipping, lowest_reward=0.0).verdict == "fail"


def test_the_strategy_reaches_every_edge():
    unseen = list(EDGES)

    def completes(fields):
        unseen[:] = [edge for edge in unseen if not edge.fields.items() <= fields.items()]
        return not unseen

    find(
        probe_fields(spans={}), completes, settings=settings(max_examples=400, phases=["generate"])
    )
    assert not unseen


def test_hypothesis_finds_and_remembers_what_no_single_edge_shows(check_changed):
    slip = ("+= p * r", "+= p * r * (len(P[0]) < 5 or len(P[0]) > 9)")
    assert not check_changed("planner", *slip).warnings
    database, usual = InMemoryExampleDatabase(), settings.default
    settings.register_profile(
        "remembering", usual, derandomize=False, database=database, max_examples=100
    )
    settings.register_profile("usual", usual)
    settings.load_profile("remembering")
    try:
        (warning,) = check_changed("planner", *slip, thorough=True).warnings
    finally:
        settings.load_profile("usual")
    assert "n_actions=5," in warning.evidence[0]
    assert any(database.data.values())


def test_hypothesis_finds_nothing_in_right_code(check_changed):
    report = check_changed("one_step", thorough=True)
    assert (report.verdict, report.warnings) == ("pass", ())
