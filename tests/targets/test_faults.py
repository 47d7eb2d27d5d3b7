"""Each fault, planted in right code, is named, and shown on the shortest rollout."""

import re

import pytest

from tdcheck.targets.faults import FAULTS

LIMITS = "gae_with_time_limits"
WHERE = "np.where(terminated, 0.0, next_values)"
MASKED = "gamma * live * ahead"
DECAYED = "gamma * lam * live * carried"
BACKWARDS = "reversed(range(len(rewards)))"
RATIOS = "np.minimum(ratios, 1)"
AFTER_RESET = "np.concatenate([values[1:], next_values[-1:]])"
PLANTED = {
    "last-value-stale": ("gae", "0.0, last_value", "0.0, values[-1]"),
    "last-value-ignored": ("gae", "0.0, last_value", "0.0, 0.0"),
    "bootstraps-from-same-state": ("gae", MASKED, "gamma * live * values[t]"),
    "next-value-not-advanced": ("gae", MASKED, "gamma * live * last_value"),
    "no-bootstrap": ("gae", MASKED, "0"),
    "truncation-as-termination": (LIMITS, "where(terminated", "where(terminated | truncated"),
    "bootstraps-from-reset": (
        LIMITS,
        WHERE,
        f"np.where(terminated, 0.0, np.where(truncated, {AFTER_RESET}, next_values))",
    ),
    "bootstraps-from-state-left": (
        LIMITS,
        "0.0, next_values",
        "0.0, np.where(truncated, values, next_values)",
    ),
    "leaks-across-time-limit": (LIMITS, "terminated | truncated", "terminated"),
    "truncated-step-dropped": (
        LIMITS,
        "    stops =",
        "    deltas *= ~truncated | terminated\n    stops =",
    ),
    "terminated-ignored": ("gae", "1.0 - dones[t]", "1.0"),
    "bootstraps-past-terminal": ("gae", MASKED, "gamma * ahead"),
    "leaks-across-episodes": ("gae", DECAYED, "gamma * lam * carried"),
    "last-flag-ignored": ("gae_from_starts", "next_done if is_last", "0 if is_last"),
    "time-limit-hides-terminal": (LIMITS, "where(terminated", "where(terminated & ~truncated"),
    "flags-off-by-one": ("gae", "dones[t]", "dones[min(t + 1, len(dones) - 1)]"),
    "flags-inverted": ("dqn_targets", "(1 - dones)", "dones"),
    "terminal-reward-dropped": ("gae", "rewards[t] +", "live * rewards[t] +"),
    "gamma-ignored": ("dqn_targets", "gamma * ", ""),
    "lambda-ignored": ("gae", "gamma * lam", "gamma"),
    "gamma-lambda-swapped": ("gae", MASKED, "lam * live * ahead"),
    "lambda-inverted": ("gae", "gamma * lam", "gamma * (1 - lam)"),
    "trace-undiscounted": ("gae", "gamma * lam", "lam"),
    "bootstrap-power": ("n_step_returns", "weight * values", "(weight > 0) * gamma**n * values"),
    "reward-discounted": ("discounted_return", "gamma**k", "gamma ** (k + 1)"),
    "baseline-wrong": ("gae", "ahead - values[t]", "ahead"),
    "n-off-by-one": ("n_step_returns", "t + n,", "t + n + 1,"),
    "n-ignored": ("n_step_returns", "t + n,", "t + 1,"),
    "return-forwards": ("rewards_to_go", "rewards[::-1]", "rewards", "totals[::-1]", "totals"),
    "returns-reversed": ("gae_on_lists", "insert(0, ", "append("),
    "discounts-from-start": (
        "n_step_returns",
        "return result",
        "return [gamma**t * g for t, g in enumerate(result)]",
    ),
    "leaks-across-envs": (
        "gae_batch_major",
        *("rewards.shape[1]", "sums.size", "[:, t", ".flat[t"),
    ),
    "returns-from-normalised": (
        "gae_batch_major",
        '"returns": targets',
        '"returns": sums + values[:, :-1]',
    ),
    "not-greedy-target": ("dqn_targets", ".max(", ".mean("),
    "max-over-batch": ("dqn_targets", "axis=1", ""),
    "not-double": ("double_dqn_targets", "next_q_online.argmax", "next_q_target.argmax"),
    "networks-swapped": (
        "double_dqn_targets",
        "next_q_online.argmax",
        "next_q_target.argmax",
        "next_q_target[",
        "next_q_online[",
    ),
    "ratios-unclipped": ("retrace", RATIOS, "ratios"),
    "clips-confused": ("vtrace", "log_rhos), c_bar", "log_rhos), rho_bar"),
    "ratios-inverted": ("vtrace", "exp(log_rhos)", "exp(-log_rhos)"),
    "ratios-ignored": ("retrace", RATIOS, "np.ones_like(ratios)"),
    "ratios-off-by-one": ("retrace", "traces[t + 1]", "traces[t]"),
}


def test_every_fault_is_planted():
    assert sorted(PLANTED) == sorted(fault.id for fault in FAULTS)


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_is_named_with_arithmetic_that_adds_up(report_on, specimen, fault):
    report = report_on(specimen(*PLANTED[fault]))
    assert (report.verdict, [found.id for found in report.faults]) == ("fail", [fault])
    heading, *steps, conclusion = report.faults[0].evidence
    assert heading.startswith("Smallest case: γ=") and 1 <= len(steps) <= 4
    seen, written, result = re.search(
        r"is (\S+), but should be (.*?)(?: = ([-\d.]+))?(,|$)", conclusion
    ).groups()[:3]
    right = eval(written.replace("·", "*").replace("−", "-"))
    assert right == pytest.approx(float(result or written), abs=1e-3)
    assert right != pytest.approx(float(seen), abs=1e-3)


def test_a_leak_is_shown_on_two_steps(report_on, specimen):
    (fault,) = report_on(specimen(*PLANTED["leaks-across-episodes"])).faults
    assert fault.evidence == (
        "Smallest case: γ=0.9, λ=0.8",
        "  step 0: V=2 → reward 1, terminal",
        "  step 1: V=5 → reward -1, and the rollout stops at V′=3",
        "The advantage of step 0, in result[0], is -3.376, but should be (1 − 2) = -1",
    )


def test_two_faults_are_both_named_under_their_own_checks(report_on, specimen):
    edits = *PLANTED["last-value-stale"], *PLANTED["leaks-across-episodes"][1:]
    report = report_on(specimen(*edits))
    assert {fault.id for fault in report.faults} == {"last-value-stale", "leaks-across-episodes"}
    assert [report.checks[c] for c in ("update", "terminal", "parameters")] == [
        "fail",
        "fail",
        "pass",
    ]
