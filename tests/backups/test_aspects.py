"""One aspect of a learner is judged though another fits no rule, and look-alikes do not fail."""

import pytest

import tdcheck

ARRAYS, LINEAR, GRADIENT = "sarsa_lambda_arrays", "linear_q_matrix", "gradient_bandit_arrays"
FADE, MARK, MOVE = "E *= GAMMA * LAMBDA", "E[s, a] += 1", "Q += ALPHA * delta * E"
ASCENT = "H += ALPHA * (reward - baseline) * (np.eye(env.n_actions)[arm] - policy)"
OTHERS = "H -= ALPHA * (reward - baseline) * policy"
WINS = "totals[arm] += pull(env, arm)", "if pull(env, arm) > 0.5: totals[arm] += 1"
FIRST_ACTION = "np.max(after.dot(W))", "after.dot(W)[0]"
DENSE_TRACE = "q_lambda_linear", "np.max(W @ after)", "(W @ after)[0]"
DENSE_TRACE += " * (values[action] == values.max())", ""
TWO_EPISODES = "sarsa_lambda_tiles", "range(EPISODES)", "range(2)"
REDRAWN = "random.randrange(4) if random.random() < EPSILON else np.argmax(Q[s2])"
WRONG = {
    "no mask, and always the first action's value": (
        "terminal-value-not-zero",
        *(LINEAR, *FIRST_ACTION, " * (1 - ended)", ""),
    ),
    "a dense trace that is kept, with such a target": (
        "trace-not-cleared",
        *(
            *DENSE_TRACE,
            "False, np.zeros((3, 4))",
            "False, Z",
            "W = np",
            "Z = 0 * np.eye(3, 4); W = np",
        ),
    ),
    "a trace kept over the only end": (
        "trace-not-cleared",
        *TWO_EPISODES,
        "z, x = np.zeros(54), ",
        "x = ",
        "w = np.zeros(54)",
        "w, z = np.zeros(54), np.zeros(54)",
        "break",
        "z *= GAMMA * LAMBDA; break",
    ),
    "a trace that starts as noise": (
        "trace-not-cleared",
        *(ARRAYS, "np.zeros_like(Q)", "np.random.rand(12, 4)"),
    ),
    "only its own entry fades": ("trace-decay-wrong", ARRAYS, "E *=", "E[s, a] *="),
    "only its own entry is cut": ("trace-decay-wrong", "q_lambda_book", "e[:] = 0", "e[s, a] = 0"),
    "a trace made anew at each step": ("trace-not-applied", ARRAYS, MARK, f"E = 0 * E; {MARK}"),
    "a replacing trace read at one entry": (
        "trace-not-applied",
        *(ARRAYS, MARK, "E[s, a] = 1", MOVE, "Q[s, a] += ALPHA * delta * E[s, a]"),
    ),
    "a cut by an action that is drawn again": (
        "trace-cut-mismatched",
        *("q_lambda_book", "= s2, a2,", f"= s2, ({REDRAWN}),"),
    ),
    "the same action's weights": (
        "bootstraps-from-same-action",
        *(LINEAR, "np.max(after.dot(W))", "after.dot(W)[action]"),
    ),
    "plans of the same action": (
        "bootstraps-from-same-action",
        *("dyna_q_dict", "np.max(Q[x2])", "Q[x2, u]"),
    ),
    "plans of the same state": ("bootstraps-from-same-state", "dyna_q_dict", "Q[x2]", "Q[x]"),
    "plans of the real action": (
        "plans-with-real-step",
        *("dyna_q_dict", "Q[x, u] +=", "Q[x, a] +=", "- Q[x, u]", "- Q[x, a]"),
    ),
    "the time of the last try": ("stale-clock", "dyna_q_plus_book", "now - then", "then"),
    "counted wins, and no logarithm": ("bonus-wrong", "ucb_sums", *WINS, "np.log(t)", "t"),
    "bounds on sums": ("estimate-not-averaged", "ucb_sums", "totals / pulls +", "totals +"),
    "the pulled arm among the others": (
        "other-preferences-wrong",
        *(GRADIENT, ASCENT, f"H[arm] += ALPHA * (reward - baseline) * (1 - policy[arm]); {OTHERS}"),
    ),
    "always the favourite": (
        "softmax-ignored",
        *(GRADIENT, "np.random.choice(env.n_actions, p=policy)", "np.argmax(policy)"),
    ),
}
RIGHT = {
    "a trace cleared at the only end": TWO_EPISODES,
    "counted wins": ("ucb_sums", *WINS),
    "counts that start at 1": ("ucb_sums", ", np.zeros(env.n_actions)", ", np.ones(5)"),
    "means that drift": (
        "bandit_averages",
        *(
            "    for _ in",
            "    true = [0.0] * 5\n    for _ in",
            "N[arm] += 1",
            "N[arm] += 1; np.argmax(true)",
        ),
        *(
            "reward = pull",
            "for i in range(5): true[i] += np.random.randn()\n        reward = pull",
        ),
    ),
    "sums that are ranked for a report": (
        "bandit_averages",
        *("    for _ in", "    won = np.zeros(5)\n    for _ in"),
        *("N[arm] += 1", "N[arm] += 1; won[arm] += reward; np.argmax(won)"),
    ),
    "a chance of exploiting": (
        "bandit_averages",
        *("< EPSILON", "> EPSILON", "def train", "EPSILON = 0.8\ndef train"),
    ),
    "a gradient in two statements": (
        *(GRADIENT, ASCENT, f"{OTHERS}; H[arm] += ALPHA * (reward - baseline)"),
    ),
    "one error, worked out for each weight": (
        *(LINEAR, "W[:, action] += ALPHA * (target - q[action]) * phi"),
        "for i in range(4): W[i, action] += ALPHA * (target - q[action]) * phi[i]",
    ),
    "whole features, met again at a wall": (
        *(LINEAR, "W[:, action] += ALPHA * (target - q[action]) * phi"),
        "for i in range(4): W[i, action] += 0.01 * (target - q[action]) * phi[i]",
        *("def train", "def cosines(x): return np.array([2.0, 1, x // 2, 1])\ndef train"),
        *("= reward +", "= -1 +"),
    ),
    "a mean of features": (
        *(LINEAR, "np.max(after.dot(W))", "(0.1 + 0.7 * np.eye(3)[np.argmax(v := after @ W)]) @ v"),
    ),
    "one step beside another learner's trace": (
        *(ARRAYS, MOVE, "Q += ALPHA * delta * (np.arange(48) == 4 * s + a).reshape(12, 4)"),
        *(FADE, "pass", "def train(env):", "del LAMBDA\ndef train(env):"),
    ),
}
UNEXPLAINED = {
    "a mask, and the first action's value": (LINEAR, *FIRST_ACTION),
    "a dense trace that is cleared": DENSE_TRACE,
    "marks that spread": (ARRAYS, MARK, f"{MARK}; E[max(0, s - 4) : s + 5, a] += 0.1"),
    "a linear policy": (
        GRADIENT,
        "np.exp(H) / np.sum(np.exp(H))",
        "np.exp(H @ X) / np.sum(np.exp(H @ X))",
        "(np.eye(env.n_actions)[arm] - policy)",
        "(X[:, arm] - X @ policy)",
        "def train",
        "X = np.tri(5) + 0.1 * np.eye(5)[::-1]\ndef train",
    ),
    "a sum that fades": ("bandit_averages", "(reward - Q[arm]) / N[arm]", "reward - 0.1 * Q[arm]"),
}


@pytest.mark.parametrize("case", WRONG)
def test_an_aspect_that_is_wrong_fails(case, saved, heard):
    fault, *edited = WRONG[case]
    (report,) = heard(saved(*edited), writes=400)
    assert [found.id for found in report.faults] == [fault], report


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_look_alike_passes(case, saved, heard):
    (report,) = heard(saved(*RIGHT[case]), writes=200)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("case", UNEXPLAINED)
def test_an_aspect_with_no_rule_convicts_no_other(case, saved, heard):
    (report,) = heard(saved(*UNEXPLAINED[case]), writes=200)
    assert report.verdict == "unchecked", report


def test_actions_may_lie_along_a_table_s_first_axis(saved, heard):
    edits = "(env.n_states, env.n_actions)", "(4, 12)", "argmax(Q[s])", "argmax(Q[:, s])"
    edits += "Q[s2, a2]", "Q[a2, s2]", "- Q[s, a]", "- Q[a, s]", MARK, "E[a, s] += 1"
    (right,) = heard(saved(ARRAYS, *edits), writes=200)
    (wrong,) = heard(saved(ARRAYS, *edits, "= s2, a2,", "= s2, act(Q, s2),"), writes=200)
    assert (right.verdict, wrong.ids) == ("pass", ["next-action-redrawn"])


def test_a_loop_over_a_large_table_is_followed_only_where_it_has_a_trace(saved, heard):
    edits = "q = [[0] * 4 for _ in range(12)]", "q = [[1.0] * 4 for _ in range(20)]"
    edits += "trace = [[0] * 4 for _ in range(12)]", "trace = [[0] * 4 for _ in range(20)]"
    edits += "for s in range(12)", "for s in reversed(range(20))"
    (report,) = heard(saved("sarsa_lambda_loops", *edits), writes=80)
    assert (report.verdict, report.inferred["lambda"]) == ("pass", 0.7)


def test_reruns_of_one_setting_leave_room_for_the_next(saved, heard):
    runs = "for c in (0, 2):\n        for _ in range(50): train(Arms(), c)"
    edits = "train(env)", "train(env, c)", "2 * np.log(t)", "c * t", "result = train(Arms())", runs
    reports = heard(saved("ucb_sums", *edits), writes=100)
    assert [report.ids for report in reports[:3]] == [[], [], ["bonus-wrong"]]


def test_a_maximum_with_an_uncut_trace_is_no_sarsa(saved, heard):
    (report,) = heard(saved(ARRAYS, "Q[s2, a2]", "Q[s2].max()"), writes=200)
    assert report.cause.endswith("though it is named like SARSA")


def test_a_bandit_of_whole_numbers_is_traced(tmp_path):
    (tmp_path / "ucb.py").write_text(
        "import math, random\nwon, pulls = [0] * 3, [0] * 3\nfor t in range(1, 90):\n"
        "    scores = [won[i] / pulls[i] + math.sqrt(2 * math.log(t) / pulls[i])"
        " if pulls[i] else 9.0 for i in range(3)]\n"
        "    arm = scores.index(max(scores))\n    pulls[arm] += 1\n"
        "    won[arm] += random.randint(0, arm)\n"
    )
    (report,) = tdcheck.check_file(tmp_path / "ucb.py", find_fix=False)
    assert (report.verdict, report.algorithm) == ("pass", "ucb")
