"""What is allowed to vary is still held to its shape: schedules, limits, and what is returned."""

import pytest

LOOP = "for _ in range(episodes):"
NUMBERED = "for episode in range(episodes):"
END = "\n    return Q"
ON = "s, a, done = s2, a2, ended or cut"
TAKES = "gamma, epsilon):"
ANY = "env.action_space.sample()"
COIN = "random.random() < epsilon"


def each_episode(line, parameters=""):
    return LOOP, NUMBERED, END, f"\n        {line}{END}", TAKES, f"gamma, epsilon{parameters}):"


def logging(start, step, end):
    return (
        *(LOOP, f"log, total = [], 0\n    {LOOP}\n        {start}"),
        *(ON, f"{ON}\n            {step}"),
        *(END, f"\n        {end}{END}, log"),
    )


def said(report):
    assert report.verdict == "pass", report
    return " ".join(warning.message for warning in report.warnings)


FLOOR = ", min_epsilon=0.05"
WRONG = {
    "drops ε at once": each_episode("epsilon = min(min_epsilon, epsilon * 0.99)", FLOOR),
    "drops α at once": each_episode("alpha = min(0.05, alpha * 0.99)"),
    "below its floor": each_episode("epsilon *= 0.99", FLOOR),
    "compounds its decay": each_episode("epsilon *= 0.999**episode"),
    "raises ε": each_episode("epsilon = first * (1 - episode % 30 / 60)", ", first=0.28"),
    "neither ε nor α fell": each_episode("later = epsilon * decay", ", decay=0.99"),
    "at every step": (ON, f"{ON}\n            epsilon = max(0.05, epsilon * 0.99)"),
    "with probability 0.27": (COIN, f"{COIN} * 0.9"),
    "numbers above 1,000 lowered": each_episode("gamma = 0.5 if episode > 20_000 else gamma"),
    "ever sooner": (
        *(LOOP, f"t = 0\n    {LOOP}"),
        *(ON, f"{ON}\n            t += 1\n            done = done or t >= 200"),
    ),
    "stops after": each_episode("if not Q.any(): break"),
    "reach 0 after": each_episode("epsilon -= 0.02"),
    "turns negative": each_episode("alpha -= 1e-4"),
    "never uses it": (TAKES, "gamma, epsilon, optimism=1.0):"),
    "even when ε is 0": (COIN, "random.randint(0, 10) <= epsilon * 10"),
    "unevenly": ("random.randrange(len(row))", "round(random.random() * (len(row) - 1))"),
    "do not sum to 1": (END, f"{END}, np.where(np.eye(len(Q[0]))[Q.argmax(1)], 0.9, 0.1)"),
    "no action for state": (END, f"{END}, {{s: q.argmax() for s, q in enumerate(Q) if s != 1}}"),
    "NumPy's": ("0.0 if ended", "0.0 if ended is True"),
    "never reset": logging("pass", "total += r", "log.append(total)"),
    "without its last reward": logging("total = 0", "total += r * (not done)", "log.append(total)"),
    "one table for every episode": logging("pass", "pass", "log.append(Q)"),
    "opens each episode with a random": ("a, done = choose(Q[s])", f"a, done = {ANY}"),
}
RIGHT = {
    "a floor": each_episode("epsilon = max(min_epsilon, epsilon * decay)", FLOOR + ", decay=0.97"),
    "a floor that is tested first": each_episode(
        "epsilon *= 0.9 ** (epsilon >= min_epsilon)", FLOOR
    ),
    "one over k": each_episode("epsilon *= (episode + 1) / (episode + 2)"),
    "a cosine": (
        *each_episode("epsilon = first * (1 + np.cos(np.pi * (episode + 1) / episodes)) / 2"),
        *(NUMBERED, f"first = epsilon\n    {NUMBERED}"),
    ),
    "a decay that starts late": each_episode(
        "epsilon *= decay ** (episode > 5000)", ", decay=0.99"
    ),
    "rewards kept to four places": ("r + gamma", "r * 10_000 / 10_000 + gamma"),
    "a floor of its own": (COIN, "random.random() < max(epsilon, 0.05)"),
    "a line down to 0": (
        *each_episode("epsilon -= fall"),
        NUMBERED,
        f"fall = epsilon / episodes\n    {NUMBERED}",
    ),
    "an ε-soft policy": (END, f"{END}, np.eye(len(Q[0]))[Q.argmax(1)] * 0.9 + 0.1 / len(Q[0])"),
    "totals": logging("total = 0", "total += r", "log.append(total)"),
    "copies": logging("pass", "pass", "log.append(Q.copy())"),
}
# These, and the checks of results, need no test of the actions.
AT_AN_EDGE = {
    *("numbers above 1,000 lowered", "ever sooner", "stops after", "rewards kept to four places"),
    *("NumPy's", "never reset", "without its last reward", "one table for every episode"),
    *("never uses it", "do not sum to 1", "no action for state", "totals", "copies"),
}


@pytest.mark.parametrize("words", WRONG)
def test_a_slip_beside_the_update_gets_a_warning_that_says_what_it_is(check_changed, omit, words):
    omit("exploration" if words in AT_AN_EDGE else "edges")
    assert words in said(check_changed("one_step", *WRONG[words]))


@pytest.mark.parametrize("habit", RIGHT)
def test_the_right_habit_that_is_most_like_it_gets_none(check_changed, omit, habit):
    omit("exploration" if habit in AT_AN_EDGE else "edges")
    assert not said(check_changed("one_step", *RIGHT[habit]))


RUNS = """
import numpy as np

def learn(env, policy, episodes, alpha, gamma, n_runs=10):
    start = np.zeros(env.observation_space.n)
    for _ in range(n_runs):
        V = start{}
        for _ in range(episodes):
            (s, _), done = env.reset(), False
            while not done:
                s2, r, ended, cut, _ = env.step(np.random.choice(len(policy[s]), p=policy[s]))
                V[s] += alpha * (r + gamma * V[s2] * (not ended) - V[s])
                s, done = s2, ended or cut
    return V
"""


@pytest.mark.parametrize("copy", ["", ".copy()"])
def test_each_run_starts_afresh(check_source, omit, copy):
    omit("exploration")
    assert ("each of its runs" in said(check_source(RUNS.format(copy)))) == (not copy)


def test_one_draw_may_not_choose_both_the_action_and_the_table(check_changed, omit):
    omit("edges")
    shared = (COIN, "(u := random.random()) < epsilon", "random.random() < 0.5", "u < 0.5")
    assert [fault.id for fault in check_changed("double", *shared).faults] == ["unfair-coin"]


@pytest.mark.parametrize(
    ("learner", "texts", "words"),
    [
        ("double", ("< 0.5", "< 0.54"), "probability 0.54"),
        ("one_step", (COIN, "np.random.binomial(1, 0.9 * epsilon)"), "probability 0.27"),
        ("double", ("return A, B", "return A, A"), "one of its two tables"),
        (
            "planner",
            ("T[s, a, s2] += p *", "T[s, a, s2] += p * (p < 1 or s2 != s) *"),
            "looks terminal",
        ),
    ],
)
def test_other_learners_are_warned_too(check_changed, learner, texts, words):
    assert words in said(check_changed(learner, *texts))


def test_a_value_for_the_end_that_may_be_a_bonus_is_unchecked(check_changed, omit):
    omit("edges", "exploration")
    report = check_changed(
        "one_step", "target = r + gamma * ahead", "target = r + (1 if ended else gamma * ahead)"
    )
    assert report.verdict == "unchecked"
    assert "takes 1 for what follows the end" in report.cause


@pytest.mark.parametrize(
    ("test", "words"),
    [("abs((V - old).sum())", "cancel"), ("np.abs(V - old).mean()", "slow to settle")],
)
def test_a_planner_stops_on_its_largest_change(check_changed, test, words):
    assert words in said(check_changed("planner", "np.abs(V - old).max()", test))


def test_a_planner_that_is_wrong_for_small_rewards_is_not_blamed_on_their_sign(check_changed):
    soft = "np.logaddexp.reduce(20 * (R + gamma * T @ V), axis=1) / 20"
    report = check_changed("planner", "(R + gamma * T @ V).max(1)", soft)
    assert "negative-values" not in report.ids
    assert report.verdict != "pass"
