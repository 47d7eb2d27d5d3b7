"""Every fault in the catalogue is named with no algorithm stated."""

import pytest

from tdcheck.algorithms import ALGORITHMS
from tdcheck.checks.catalogue import FAULTS

TARGET = "r + gamma * ahead"
UPDATE = "Q[s][a] += alpha * (target - Q[s][a])"
BEST = "max(Q[s2])"
COIN = "random.random() < epsilon"
DRAW = "random.randrange(len(row))"
GREEDY = "int(np.argmax(row))"
TABLE = "np.zeros((env.observation_space.n, env.action_space.n))"
START = "s, _ = env.reset()"
ON = "s, a, done = s2, a2, ended or cut"
NEXT = "a2 = choose(Q[s2])"
RETURN = "returns[t] = G = rewards[t] + gamma * G"
FIRST = "if pair not in pairs[:t]:"
MEAN = "Q[pair] += (returns[t] - Q[pair]) / N[pair]"
TERM = "gamma**k * reward"
TAIL = "gamma ** (T - t) * V[S[T]]"
DOUBLE = "other[s2, np.argmax(own[s2])]"
RATIO = "target_policy[s][a] / behavior_policy[s][a]"
SWEEP = "(R + gamma * T @ V).max(1)"
POLICY = "np.argmax(R + gamma * T @ V, 1)"

ONE_STEP = {
    "crash": (UPDATE, "Q[s][a] += step * (target - Q[s][a])"),
    "nan": ("0.0 if ended", "np.nan if ended"),
    "no-learning": (UPDATE, "Q[s][a] + alpha * (target - Q[s][a])"),
    "wrong-update": (
        BEST,
        "max(Q[s2]) * (s2 != s)",
        "def learn",
        "def q_learning",
        "return Q",
        "return Q\nlearn = q_learning",
    ),
    "wrong-result": ("return Q", "return np.zeros_like(Q)"),
    "wrong-policy": ("return Q", "return Q, (Q.argmax(1) + 1) % Q.shape[1]"),
    "worst-policy": ("return Q", "return Q, Q.argmin(1)"),
    "integer-table": (TABLE, f"{TABLE}.astype(int)"),
    "shared-rows": (TABLE, "[[0.0] * env.action_space.n] * env.observation_space.n"),
    "whole-row-updated": ("Q[s][a] +=", "Q[s] +="),
    "wrong-weights": ("gamma *", "gamma**2 *"),
    "wrong-terminal": ("0.0 if ended", "r * r if ended"),
    "wrong-truncation": (TARGET, f"{TARGET} + cut * r * r"),
    "parameter-ignored": ("+= alpha", "+= 0.1"),
    "zero-taken-for-missing": ("gamma *", "(gamma or 0.99) *"),
    "initial-values-ignored": ("epsilon):", "epsilon, Q):", TABLE, "np.zeros_like(Q)"),
    "bad-schedule": ("+= alpha", "+= alpha / 2"),
    "episode-count": ("range(episodes)", "range(1, episodes)"),
    "episodes-abandoned": ("ended or cut", "ended or cut or s2 != 0"),
    "step-after-end": ("ended or cut", "cut"),
    "no-reset": (
        f"for _ in range(episodes):\n        {START}",
        f"{START}\n    for _ in range(episodes):",
    ),
    "invalid-action": (DRAW, "random.randint(0, len(row))"),
    "throwaway-step": ("choose(Q[s]), False", "0, False\n        s, _, done, *_ = env.step(a)"),
    "no-exploration": (COIN, "False"),
    "not-greedy": (GREEDY, "int(np.argsort(row)[-2])"),
    "worst-action": ("np.argmax", "np.argmin"),
    "fixed-action": (COIN, "True", DRAW, "0"),
    "exploration-inverted": (COIN, "random.random() > epsilon"),
    "explores-too-much": (COIN, f"{COIN} * 2"),
    "explores-too-little": (COIN, f"{COIN} / 2"),
    "action-never-explored": (DRAW, "random.randrange(len(row) - 1)"),
    "uneven-exploration": (DRAW, f"min({DRAW}, {DRAW})"),
    "stale-state": (NEXT, "a2 = choose(Q[s])"),
    "stale-action": (NEXT, "a2 = a"),
    "action-zero-falsy": (GREEDY, f"{GREEDY} or {DRAW}"),
    "negative-rows": (GREEDY, "int(np.argmax(np.maximum(row, 0)))"),
    "ties-misplayed": (
        GREEDY,
        f"random.randrange(k) if (k := sum(row == max(row))) > 1 else {GREEDY}",
    ),
    "exploration-correlated": (
        COIN,
        "luck < epsilon",
        START,
        f"{START}\n        luck = random.random()",
    ),
    "reseeded-exploration": (START, f"{START}\n        random.seed(3)"),
    "bootstraps-from-same-state": (BEST, "max(Q[s])"),
    "bootstraps-from-same-action": (BEST, "Q[s2][a]"),
    "next-action-redrawn": (BEST, "Q[s2][choose(Q[s2])]"),
    "argmax-for-max": (BEST, "np.argmax(Q[s2])"),
    "min-for-max": (BEST, "min(Q[s2])"),
    "max-starts-at-zero": (BEST, "max(0, *Q[s2])"),
    "zero-taken-for-unknown": (BEST, "max([value for value in Q[s2] if value] or [0])"),
    "max-omits-action": (BEST, "max(Q[s2][:-1])"),
    "gamma-missing": (TARGET, "r + ahead"),
    "gamma-misplaced": (TARGET, "gamma * (r + ahead)"),
    "gamma-not-multiplied": (TARGET, "r + gamma + ahead"),
    "no-bootstrap": (TARGET, "r"),
    "bootstrap-subtracted": (TARGET, "r - gamma * ahead"),
    "reward-missing": (TARGET, "gamma * ahead", TABLE, f"{TABLE} + 1"),
    "first-update-reward-only": (UPDATE, "Q[s][a] += alpha * (target - Q[s][a]) if Q[s][a] else r"),
    "parentheses-misplaced": (
        UPDATE,
        "Q[s][a] = (1 - alpha) * Q[s][a] + alpha * r + gamma * ahead",
    ),
    "state-not-advanced": (ON, "a, done = a2, ended or cut"),
    "wrong-entry": (UPDATE, "Q[s2][a] += alpha * (target - Q[s2][a])"),
    "zero-reward-skipped": (UPDATE, f"if r: {UPDATE}"),
    "alpha-gamma-swapped": ("+= alpha", "+= gamma", TARGET, "r + alpha * ahead"),
    "old-value-not-subtracted": (UPDATE, "Q[s][a] += alpha * target"),
    "old-value-subtracted-twice": ("+= alpha", "= (1 - alpha) * Q[s][a] + alpha"),
    "old-value-dropped": ("+= alpha", "= alpha"),
    "old-value-added-twice": ("+= alpha", "+= Q[s][a] + alpha"),
    "error-sign": ("+= alpha", "-= alpha"),
    "alpha-misplaced": (UPDATE, "Q[s][a] = alpha * Q[s][a] + (1 - alpha) * target"),
    "terminal-error-incomplete": ("target - Q[s][a]", "target - Q[s][a] * (not ended)"),
    "terminal-step-size-missing": ("+= alpha", "+= (1 if ended else alpha)"),
    "terminal-reward-twice": ("0.0 if ended", "r if ended"),
    "terminal-update-skipped": (UPDATE, f"if not ended: {UPDATE}"),
    "terminal-reward-dropped": (TARGET, f"({TARGET}) * (not ended)"),
    "terminal-value-not-zero": ("0.0 if ended else ", "", TABLE, f"{TABLE} + 1"),
    "last-action-not-chosen": (BEST, "Q[s2][a2]", NEXT, "a2 = a if cut else choose(Q[s2])"),
    "truncation-as-termination": ("0.0 if ended", "0.0 if ended or cut"),
    "bootstraps-across-reset": (
        *(f"for _ in range(episodes):\n        {START}", f"{START}\n    for _ in range(episodes):"),
        *(NEXT, f"s2 = env.reset()[0] if ended or cut else s2\n            {NEXT}"),
        *("0.0 if ended else ", ""),
    ),
    "plain-mean": (BEST, "Q[s2].mean()"),
    "epsilon-not-divided": (BEST, f"(1 - epsilon) * {BEST} + epsilon * Q[s2].sum()"),
    "greedy-weight-wrong": (BEST, f"{BEST} + epsilon * Q[s2].mean()"),
    "ties-overweighted": (
        BEST,
        f"Q[s2] @ (epsilon / len(Q[s]) + (1 - epsilon) * (Q[s2] == {BEST}))",
    ),
    "weights-from-same-state": (
        BEST,
        "(1 - epsilon) * Q[s2][Q[s].argmax()] + epsilon * Q[s2].mean()",
    ),
}
OTHERS = {
    "double": {
        "argmax-at-same-state": ("own[s2]", "own[s]"),
        "max-of-other-table": (DOUBLE, "other[s2].max()"),
        "max-of-same-table": (DOUBLE, "own[s2].max()"),
        "tables-swapped": (DOUBLE, "own[s2, np.argmax(other[s2])]"),
        "target-action-not-greedy": (DOUBLE, "random.choice(other[s2])"),
        "one-table-behaviour": ("A[s] + B[s]", "A[s]"),
        "unfair-coin": ("< 0.5", "< 0.85"),
    },
    "monte_carlo": {
        "return-forwards": ("reversed(range(len(rewards)))", "range(len(rewards))"),
        "returns-reversed": ("(returns[t] -", "(returns[::-1][t] -"),
        "final-reward-only": (RETURN, "returns[t] = rewards[-1]"),
        "whole-episode-return": ("(returns[t] -", "(returns[0] -"),
        "immediate-reward-only": (RETURN, "returns[t] = rewards[t]"),
        "last-visit": ("pairs[:t]", "pairs[t + 1 :]"),
        "visits-keyed-by-state": (FIRST, "if pair[0] not in dict(pairs[:t]):"),
        "return-not-reset": ("G, returns = 0.0,", "G, returns = locals().get('G', 0.0),"),
        "buffer-not-cleared": (
            *("        pairs, rewards = [], []\n", ""),
            *("N = np.zeros_like(Q)", "N, pairs, rewards = np.zeros_like(Q), [], []"),
            *("range(episodes)", "range(min(episodes, 30))"),
        ),
        "step-skipped": (FIRST, "if t and pair not in pairs[:t]:"),
        "repeated-visits-unrewarded": (RETURN, f"if pairs[t] not in pairs[:t]: {RETURN}"),
        "first-return-repeated": (FIRST, "if (t := pairs.index(pair)) >= 0:"),
        "first-state-only": (FIRST, "if t == 0:"),
        "first-state-twice": ("in enumerate(pairs)", "in [(0, pairs[0]), *enumerate(pairs)]"),
        "count-off-by-one": ("np.zeros_like(Q)", "np.ones_like(Q)"),
        "returns-not-averaged": (MEAN, "Q[pair] = returns[t]"),
        "integer-returns": ("np.zeros(len(rewards))", "np.zeros_like(rewards)"),
        "long-episodes-cut": (
            "        G, r",
            "        del pairs[:-100], rewards[:-100]\n        G, r",
        ),
        "policy-ignored": (
            "np.searchsorted(np.cumsum(policy[s]), np.random.random() * 0.999999)",
            "np.argmax(policy[s])",
        ),
    },
    "n_step": {
        "window-shifted": ("R[t:]", "[*R[t + 1 :], 0.0]"),
        "window-short": ("R[t:]", "R[t : t + n - 1]"),
        "n-off-by-one": ("    V = np", "    n += 1\n    V = np"),
        "exponents-off-by-one": (TERM, f"gamma * {TERM}"),
        "exponents-reversed": ("R[t:]", "R[t:][::-1]"),
        "rewards-undiscounted": (TERM, "reward"),
        "bootstrap-power": (TAIL, "gamma * V[S[T]]"),
        "bootstrap-repeated": (TAIL, f"(T - t) * {TAIL}"),
        "bootstrap-step": ("V[S[T]]", "V[S[T - 1]]"),
        "ring-buffer-short": (
            "V[S[t]] += alpha * (G - V[S[t]])",
            "s = S[t if ended or cut else T]\n                V[s] += alpha * (G - V[s])",
        ),
        "tail-not-flushed": ("T if ended or cut else T - n + 1", "T - n + 1"),
        "short-episodes-skipped": ("T if ended or cut else", "T if (ended or cut) and T >= n else"),
    },
    "off_policy": {
        "ratio-missing": ("W * G", "G"),
        "ratio-wrong": (RATIO, "target_policy[s][a]"),
        "ratio-window": ("W * ratio", "np.prod([step[2] for step in steps])"),
        "zero-weights-dropped": (
            "            N[s] += 1",
            "            if not W: break\n            N[s] += 1",
        ),
    },
    "off_policy_control": {
        "non-greedy-steps-kept": ("if a != np.argmax(Q[s]):", "if False:"),
        "behaviour-probability-stale": ("W /= chance", "W /= 1 - epsilon + epsilon / k"),
    },
    "batch": {
        "not-batched": ("old[next_state]", "V[next_state]", "old[state]", "V[state]"),
    },
    "planner": {
        "stops-early": ("np.abs(V - old).max()", "np.abs(V - old).min()"),
        "duplicates-overwritten": ("T[s, a, s2] +=", "T[s, a, s2] ="),
        "reward-not-weighted": ("p * r", "r"),
        "negative-values": (SWEEP, f"np.maximum({SWEEP}, 0)"),
        "wrong-values": ("return V,", "return V + 1,"),
        "old-policy-rewards": (
            *(
                SWEEP,
                "R[:, 0] + gamma * (T @ V)[range(len(P)), R.argmax(1)]",
            ),
            *(POLICY, "np.argmax(R, 1)"),
        ),
    },
}
CASES = {
    fault: (learner, texts)
    for learner, cases in ({"one_step": ONE_STEP} | OTHERS).items()
    for fault, texts in cases.items()
}
# These are faults only against something that the user asks for.
ON_REQUEST = {
    *("error-clipped", "values-clipped", "rewards-clipped", "other-statistic"),
    "hang",
    "first-outcome-only",
    "other-algorithm",
    "no-convergence",
    "terminated-ignored",
}
IN_THE_OWN_RUN = {"max-over-unplayed", "next-state-not-reached"}  # which has tests of its own
IN_THE_OWN_RUN |= {"wrong-old-value", "next-state-half-updated", "max-over-states"}
IN_THE_OWN_RUN |= {"total-for-reward", "whole-number-coin", "normal-coin", "last-step-only"}
IN_THE_OWN_RUN |= {"probabilities-not-normalised", "greedy-weight-misplaced"}
IN_THE_OWN_RUN |= {"terminal-mask-inverted", "gamma-above-one"}
IN_THE_OWN_RUN |= {"rewards-shifted", "credits-state-reached", "probabilities-missing"}
IN_THE_OWN_RUN |= {"wrong-count", "max-over-outcomes"}


def ids(report):
    return [fault.id for fault in report.faults]


def test_every_fault_has_a_case():
    own = {fault.id for algorithm in ALGORITHMS.values() for fault in algorithm.faults}
    assert CASES.keys() | ON_REQUEST | IN_THE_OWN_RUN == own | FAULTS.keys()


@pytest.mark.parametrize("fault", CASES)
def test_a_fault_is_named(check_changed, omit, fault):
    learner, texts = CASES[fault]
    is_of_actions = fault in FAULTS and FAULTS[fault].check in ("exploration", "truncation")
    omit("edges" if is_of_actions else "exploration")
    report = check_changed(learner, *texts)
    assert fault in ids(report), report


def test_no_convergence_is_named_where_it_is_checked(check_changed):
    report = check_changed("one_step", TARGET, "r + ahead", convergence=True)
    assert ids(report) == ["gamma-missing", "no-convergence"]


def test_other_algorithm_needs_another_to_be_asked_for(check_changed):
    assert ids(check_changed("one_step", algorithm="sarsa")) == ["other-algorithm"]


def test_hang_is_named_once_the_world_is_known(check_promised):
    assert ids(check_promised("one_step", START, f"while True: {START}")) == ["hang"]


@pytest.mark.parametrize(
    ("texts", "fault"),
    [
        ((" * (not done)", ""), "terminated-ignored"),
        (("P[s][a]:", "P[s][a][:1]:"), "first-outcome-only"),
    ],
)
def test_a_planner_for_simpler_envs_fails_once_the_world_is_known(
    check_changed, check_promised, texts, fault
):
    assert ids(check_promised("planner", *texts)) == [fault]
    unknown = check_changed("planner", *texts)
    assert (unknown.verdict, len(unknown.warnings)) == ("pass", 1)


@pytest.mark.parametrize(
    ("texts", "faults"),
    [
        ((TARGET, "r + ahead", BEST, "min(Q[s2])"), {"gamma-missing", "min-for-max"}),
        (
            (BEST, "max(Q[s])", "+= alpha", "= alpha"),
            {"bootstraps-from-same-state", "old-value-dropped"},
        ),
        (
            (BEST, "Q[s2].mean()", UPDATE, f"if not ended: {UPDATE}"),
            {"plain-mean", "terminal-update-skipped"},
        ),
        ((TARGET, "r + ahead", "return Q", "return table"), {"gamma-missing", "crash"}),
    ],
)
def test_two_faults_are_both_named_each_with_a_case_of_its_own(check_changed, texts, faults):
    report = check_changed("one_step", *texts)
    assert set(ids(report)) == faults
    assert all(fault.evidence for fault in report.faults if fault.id != "crash")


def test_the_case_for_a_fault_at_the_end_of_an_episode_shows_an_end(check_changed):
    report = check_changed("one_step", TARGET, "(r + ahead) * (not ended)")
    cases = {fault.id: "terminated" in " ".join(fault.evidence) for fault in report.faults}
    assert cases == {"gamma-missing": False, "terminal-reward-dropped": True}


def test_a_misleading_name_does_not_change_the_fault(check_changed):
    renamed = ("def learn", "def sarsa", "    return Q", "    return Q\nlearn = sarsa")
    report = check_changed("one_step", BEST, "min(Q[s2])", *renamed)
    assert (report.algorithm, ids(report)) == ("q-learning", ["min-for-max"])


@pytest.mark.parametrize("fault", ["ties-misplayed", "negative-rows"])
def test_the_name_does_not_change_with_the_seed(check_changed, fault):
    for seed in (1, 2):
        assert ids(check_changed("one_step", *ONE_STEP[fault], seed=seed)) == [fault]
