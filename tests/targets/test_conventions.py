"""Conventions are variants, and a guess never convicts."""

import pytest

from tdcheck.targets.judging import agreement_of

RIGHT = {
    "gae": ("gae", ()),
    "gae_with_time_limits": ("gae", ()),
    "gae_from_starts": ("gae", ("flags-start-episodes",)),
    "gae_on_lists": ("lambda-returns", ()),
    "gae_batch_major": ("gae", ("discounts", "extra-row", "normalised", "batch-major")),
    "gae_padded": ("gae", ("whole-episodes", "padded", "batch-major")),
    "rewards_to_go": ("discounted-returns", ("whole-episodes", "hard-coded")),
    "discounted_return": ("discounted-returns", ("whole-episodes", "first-step-only")),
    "n_step_returns": ("n-step-returns", ("extra-row",)),
    "td_target": ("td-targets", ()),
    "dqn_targets": ("dqn-targets", ()),
    "double_dqn_targets": ("double-dqn-targets", ()),
    "retrace": ("retrace", ()),
    "vtrace": ("v-trace", ("discounts",)),
}
LEAK = "gamma * lam * live", "gamma * lam"
SCALED = "rewards[t] +", "0.01 * rewards[t] +"
FROM_ROWS = (
    "next_values, terminated",
    "last_value, terminated",
    "    deltas =",
    "    next_values = np.concatenate([values[1:], [last_value]])\n    deltas =",
)


def ids(findings):
    return [finding.id for finding in findings]


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes_as_what_it_is(report_on, specimen, name):
    report = report_on(specimen(name))
    assert (report.verdict, report.warnings) == ("pass", ())
    assert (report.algorithm, report.variants) == RIGHT[name]


@pytest.mark.parametrize(
    "edits, warning",
    [
        (("gae_with_time_limits", *FROM_ROWS), "needs-next-step-reset"),
        (
            (
                "gae_with_time_limits",
                *FROM_ROWS,
                "where(terminated",
                "where(terminated | truncated",
            ),
            "needs-folded-bootstrap",
        ),
        (("retrace", "gamma * (1 - dones) * next", "gamma * next"), "no-terminal-mask"),
        (("n_step_returns", "values[k + 1]", "values[k]"), "needs-next-values"),
        (
            (
                "gae_padded",
                "rewards * mask",
                "rewards",
                "values * mask",
                "values",
                "[:, :-1]",
                "[:, :-1]\n    sums *= mask",
                "lam * sums",
                "lam * mask[:, t] * sums",
            ),
            "needs-padding-mask",
        ),
        (("gae", "    result, carried,", "    1 / lam\n    result, carried,"), "fragile"),
    ],
)
def test_code_that_a_caller_can_make_right_passes_with_a_warning(
    report_on, specimen, edits, warning
):
    report = report_on(specimen(*edits))
    assert (report.verdict, ids(report.warnings)) == ("pass", [warning])


def test_a_guessed_flag_convicts_only_once_it_is_bound(report_on, specimen):
    text = specimen("gae", *LEAK, "dones", "d")
    guessed = report_on(text)
    assert guessed.verdict == "unchecked" and "--bind d=dones" in guessed.remedy
    assert ids(report_on(text, bind={"d": "dones"}).faults) == ["leaks-across-episodes"]


def test_a_switch_that_is_off_is_no_ignored_parameter(report_on, specimen):
    text = specimen("gae", "lam=0.95):", "lam=0.95, use=False):\n    lam = lam if use else 1")
    assert report_on(text).verdict == "unchecked"
    assert report_on(text, bind={"use": True}).verdict == "pass"


def test_gae_that_ignores_what_may_be_its_lambda_is_no_pass(report_on, specimen):
    assert report_on(specimen("gae_on_lists", "tau * ", "")).verdict == "unchecked"


def test_a_function_with_no_discount_is_not_taken_for_a_td_error(report_on):
    assert (
        report_on("def advantages(rewards, values): return rewards - values").verdict == "unchecked"
    )


def test_final_values_may_come_apart_from_the_rows(report_on, specimen):
    text = specimen("gae_with_time_limits", *FROM_ROWS, "gamma, lam)", "gamma, lam, final_values)")
    assert ids(report_on(text).faults) == ["bootstraps-from-reset"]
    mended = text.replace("0.0, next_values", "0.0, np.where(truncated, final_values, next_values)")
    assert report_on(mended).checks["truncation"] == "pass"


def test_a_guessed_name_is_measured_by_a_fault_that_lies_elsewhere(report_on, specimen):
    text = specimen("gae", *LEAK, "last_value", "v_last")
    assert ids(report_on(text).faults) == ["leaks-across-episodes"]


@pytest.mark.parametrize(
    "bind, error", [({"d": "dones"}, "no parameter `d`"), ({"dones": "done"}, "no role is named")]
)
def test_a_mistyped_binding_is_an_error(functions_of, specimen, bind, error):
    with pytest.raises(ValueError, match=error):
        functions_of(specimen("gae"), bind=bind)


def test_an_unknown_convention_is_unchecked_until_the_estimator_is_stated(report_on, specimen):
    assert report_on(specimen("gae", *SCALED)).verdict == "unchecked"
    assert ids(report_on(specimen("gae", *SCALED), algorithm="gae").faults) == ["wrong-update"]


def test_a_function_that_calls_itself_gae_fails_without_a_known_cause(report_on, specimen):
    odd = "delta + gamma", "delta - gamma"
    assert ids(report_on(specimen("gae", *odd)).faults) == ["wrong-update"]
    assert report_on(specimen("gae", *odd, "def gae", "def soft_gae")).verdict == "unchecked"


def test_a_fault_that_only_drawn_rollouts_show_is_no_pass(report_on, specimen):
    report = report_on(specimen("gae", "gamma * lam", "gamma * (lam or 0.95)"), algorithm="gae")
    assert ids(report.faults) == ["wrong-update"] and "λ=0" in report.faults[0].evidence[0]


def test_a_fault_that_only_a_long_episode_shows_is_no_pass(report_on, specimen):
    text = specimen("discounted_return", "enumerate(rewards)", "enumerate(rewards[:32])")
    assert report_on(text).verdict == "unchecked"


def test_another_estimator_fails_when_one_is_asked_for(report_on, specimen):
    assert report_on(specimen("gae"), algorithm="lambda-returns").verdict == "pass"
    assert ids(report_on(specimen("gae"), algorithm="v-trace").faults) == ["other-algorithm"]


def test_a_monte_carlo_helper_is_not_listed_and_never_convicted(functions_of, report_on, specimen):
    text = specimen("rewards_to_go", "totals[::-1]", "totals")
    text += "def learn(table, episode):\n    return rewards_to_go(episode)\n"
    assert functions_of(text) == []
    assert report_on(text, "rewards_to_go").verdict == "unchecked"


def test_a_method_gets_the_settings_that_it_reads(report_on):
    text = """
class Agent:
    def __init__(self, env):
        self.cfg = env.settings

    def targets(self, rewards, next_values, dones):
        return rewards + self.cfg.gamma * next_values * {}
"""
    assert report_on(text.format("(1 - dones)")).verdict == "pass"
    assert ids(report_on(text.format("dones")).faults) == ["flags-inverted"]


def test_a_buffer_may_pass_unaided_but_needs_an_adapter_to_fail(report_on):
    text = """
class Buffer:
    def advantages(self):
        self.result = self.rewards + self.gamma * self.next_values * {} - self.values
"""
    assert report_on(text.format("(1 - self.dones)")).verdict == "pass"
    assert report_on(text.format("self.dones")).verdict == "unchecked"


def test_ready_made_td_errors_are_enough_for_gae(report_on):
    text = """
def advantages(gamma, lmbda, td_delta):
    return [sum((gamma * lmbda) ** k * d for k, d in enumerate(td_delta[t:]))
            for t in range(len(td_delta))]
"""
    assert report_on(text).algorithm == "gae"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("def compute_gae(batch, gamma): ...", "does not know what to give it as `batch`"),
        ("def gae(rewards, values): raise KeyError('x')", "crashes: KeyError: 'x'"),
        ("import absent_library as a\n@a.jit\ndef gae(rewards, values): ...", "absent_library"),
        ("def gae(rewards, values): pass", "returns no array"),
        (
            "import absent_library as a\ndef gae(rewards, values): return a.f(rewards)",
            "absent_library",
        ),
    ],
)
def test_code_that_cannot_be_run_is_unchecked_with_the_cause(report_on, text, cause):
    report = report_on(text)
    assert report.verdict == "unchecked" and cause in report.cause


def test_a_model_solution_settles_the_convention(functions_of, report_on, specimen):
    agreement = agreement_of(*functions_of(specimen("gae_from_starts")))
    other = specimen("gae_from_starts", "dones[t + 1]", "dones[t]")
    assert report_on(other).verdict == "pass"
    assert ids(report_on(other, agreement=agreement).faults) == ["flags-off-by-one"]
    assert ids(report_on(specimen("gae"), agreement=agreement).faults) == ["crash"]
    with pytest.raises(ValueError, match="does not pass"):
        agreement_of(*functions_of(specimen("gae", *LEAK)))
