"""Behaviour at the edges of the probes' space, and exploration that leaves no evidence."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from tdcheck.checks import exploration
from tdcheck.checks.decisions import NONE, Decisions
from tdcheck.checks.edges import PATIENCE, beyond_its_numbers, open_edges, own_numbers
from tdcheck.checks.exploration import Charge, strongest
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.space import LARGE_LOSSES, TEN_ACTIONS, TINY_REWARDS, ZERO_REWARDS
from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS, Tally
from tdcheck.checks.watching import (
    BRIEF,
    CUT_SHORT,
    GREEDY,
    LATE,
    LONGER,
    MILD,
    SPARSE,
    WILD,
    Watch,
    convict,
    decisions_in,
    long_trace,
)
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule

LEAST_DEFAULT = 0.012  # the rate of strays below which a default ε goes unnoticed
LOW_FLOOR = 0.04
SELDOM = 0.25  # above any floor on ε
SHORT_LIFE = 12  # episodes
CLOSE = {"rewards": (-1030.0, -1000.0)}  # values then differ by little beside their size
AT_ZERO = GREEDY | {"epsilon": 0.0, "patience": PATIENCE}
AT_ONE = GREEDY | {"epsilon": 1.0, "episodes": 8, "patience": PATIENCE}


def has_sparse_rewards(lab: Lab) -> bool:
    own = None if lab.promise else lab.real_trace
    is_met = own is None or ZERO_REWARDS.is_met(own)
    return is_met and ZERO_REWARDS.is_allowed(lab.world) and not lab.design.real


def among_zeros(lab: Lab, watch: Watch, findings: Findings) -> Charge | None:
    """Sparse rewards keep values at 0, and so keep ties, for long enough to count misses."""
    try:
        greedy = watch("greedy", GREEDY)
        if not has_sparse_rewards(lab) or greedy.explores(greedy.part(0.6, 1)).hits > 1:
            return None  # ε has a floor, which is tested elsewhere
        if not (_misses(watch, "sparse", SPARSE).hits or greedy.explores().hits):
            return None
        d, clear = watch("sparse", SPARSE, LONGER), watch("greedy", GREEDY, LONGER).explores()
    except Stopped:
        return None
    if d.misses(d.has_zero).rate > 0.95 and not d.misses(d.played_value != 0).hits:
        findings.warn("other-exploration", "tries each action that is worth 0 before it exploits")
        return None
    # A floor on ε would show where the best action is clear, as much as where several tie.
    tied = d.misses(d.best == NONE)
    text = f"With ε=0, it missed the best actions in {tied} steps where several tie."
    ties = Charge("ties-misplayed", min(tied.above(LOW_FLOOR), clear.below(LOW_FLOOR)), text)
    charge = strongest([ties, *exploration.exploiting(d, 0.0)])
    return charge if charge.weight > CONVINCING else None


def _misses(watch: Watch, label: str, design: dict[str, Any], scale: int = 1) -> Tally:
    d = watch(label, design, scale)
    return d.misses(d.learned)


def at_zero(watch: Watch) -> Charge | None:
    """It explores at ε = 0 and not at an ε just above, as with `epsilon or 0.1`."""
    try:
        if watch("greedy", GREEDY).explores().hits or not watch("zero", AT_ZERO).explores().hits:
            return None
        zero = watch("zero", AT_ZERO, 2 * LONGER).explores()
        above = watch("greedy", GREEDY, 2 * LONGER).explores()
    except Stopped:
        return None
    weight = min(zero.above(LEAST_DEFAULT), above.below(LEAST_DEFAULT))
    text = f"It left the best action in {zero} steps at ε=0, but in {above} at ε=1e-9."
    return Charge("zero-taken-for-missing", weight, text) if weight > CONVINCING else None


def warn_of_edges(lab: Lab, watch: Watch, findings: Findings) -> None:
    if lab.design.real:
        return
    for edge in (
        edge for edge in open_edges(lab) if edge in (TEN_ACTIONS, LARGE_LOSSES, TINY_REWARDS)
    ):
        where = edge.where.format(**edge.fields)
        if charge := _exploits(watch, where, CLOSE if edge is LARGE_LOSSES else dict(edge.fields)):
            message = f"misses its best action {where}"
            message += ", and values are close" * (edge is not TEN_ACTIONS)
            findings.warn("wrong-at-edge", message, [charge.evidence])
    for warn in (
        _of_gaps,
        _of_floor,
        _of_shares,
        _of_epsilon_one,
        _of_small_epsilon,
        _of_many_actions,
    ):
        with suppress(Stopped):
            warn(lab, watch, findings)


def _of_gaps(lab: Lab, watch: Watch, findings: Findings) -> None:
    d = watch("wild", WILD)
    age, later = d.time - d.start, d.start > 0
    gaps = [
        (f"in state {state}", d.state == state, d.state != state) for state in d.trace.probe.live
    ]
    gaps += [(f"after step {n} of an episode", age > n, later & (age < 10)) for n in (10, 20, 50)]
    for words, inside, outside in gaps:
        none, rest = d.explores(inside), d.explores(outside & d.part(0.3, 1))
        if none.rate < 0.03 and none.below(0.3) > CONVINCING / 2 and rest.above(0.15) > SUSPICIOUS:
            text = f"With ε=0.9 it left the best action in {none} steps, and in {rest} others."
            findings.warn("exploration-gap", f"all but never explores {words}", [text])


def _of_floor(lab: Lab, watch: Watch, findings: Findings) -> None:
    """The tests allow for a floor on ε. Its coin, or else its numbers, may show it to have none."""
    d = watch("greedy", GREEDY)
    odds = [{min(each, 1 - each) for _, each, _ in coin} for coin in d.trace.run.coins if coin]
    is_shown = any(max(coin) < 1e-6 for coin in odds)
    written = (c for c in own_numbers(lab) if c == round(c, 6))
    may_have_floor = any(0 < c <= exploration.HIGHEST_FLOOR or 0.9 <= c < 1 for c in written)
    has_none = is_shown or not (odds or may_have_floor or "decay" in lab.profile.limits)
    if has_none and d.trace.probe.epsilon < 1e-6 and (strays := d.explores()).hits:
        message = f"passes over its best action even when ε is 0, in {strays} steps"
        findings.warn("inexact-exploration", message)


def _of_shares(lab: Lab, watch: Watch, findings: Findings) -> None:
    """A smaller lean than the tests of evenness allow, by Pearson's statistic."""

    def deviation(*runs: Decisions) -> tuple[float, int]:
        count = runs[0].count
        played = sum(np.bincount(d.action[d.clear & d.explored], minlength=count) for d in runs)
        best = sum(np.bincount(d.best[d.clear & d.explored], minlength=count) for d in runs)
        due = np.maximum((np.sum(best) - best) / (count - 1), 1)
        pearson = float(np.sum((played - due) ** 2 / due))
        return (pearson - count + 1) / (2 * count - 2) ** 0.5, int(np.argmin(played / due))

    wild = watch("wild", WILD)
    if wild.count > 2 and deviation(wild, watch("mild", MILD), watch("brief", BRIEF))[0] > 3:
        size, rarest = deviation(watch("wild", WILD, LONGER))
        if size > 12:
            message = f"explores its actions unevenly, and action {rarest} the least"
            findings.warn("inexact-exploration", message)


def _of_epsilon_one(lab: Lab, watch: Watch, findings: Findings) -> None:
    wild, at_one = watch("wild", WILD).explores(), watch("one", AT_ONE).explores()
    if wild.rate > 0.4 and at_one.below(0.4) > CONVINCING / 2 and not at_one.hits:
        text = f"It left the best action in {at_one} steps, against {wild} at ε=0.9."
        findings.warn("wrong-at-edge", "does not explore when ε is 1", [text])


def _of_small_epsilon(lab: Lab, watch: Watch, findings: Findings) -> None:
    """What is steady and about right at ε = 0.9 is no schedule, so it should follow a lower ε."""
    mild, wild = watch("mild", MILD), watch("wild", WILD)
    due = MILD["epsilon"] * (1 - 1 / mild.count)
    if mild.explores().rate > due / 2 or exploration.declines(mild):
        return
    d = watch("long and mild", WILD | {"epsilon": MILD["epsilon"]}, LONGER)
    is_steady = wild.explores().rate > 2 * due and not exploration.declines(d)
    if is_steady and (first := d.explores(d.part(0, 0.25))).below(0.6 * due) > CONVINCING / 2:
        text = f"It left the best action in {first} steps, not about {due:.0%}."
        findings.warn("wrong-at-edge", "explores less than it should when ε is 0.3", [text])


def of_expectation(rule: Rule, findings: Findings) -> None:
    """Expected SARSA may be off-policy on purpose, so this only warns."""
    apart = "explores-non-greedy-only"
    if apart in findings.variants and apart not in rule.variants:
        message = "explores only its other actions, but takes its expectation as if it explored all"
        findings.warn("expects-other-policy", message)
    elif "epsilon-schedule" in findings.variants and rule.exploration == "constant":
        message = "explores less and less, but takes its expectation under the first ε"
        findings.warn("expects-other-policy", message)


def _of_many_actions(lab: Lab, watch: Watch, findings: Findings) -> None:
    if TEN_ACTIONS not in open_edges(lab):
        return
    design = (
        WILD | {"episodes": 2, "rewards": (0.1, 2.0), "patience": PATIENCE} | {**TEN_ACTIONS.fields}
    )
    if charge := convict(lambda scale: exploration.evenness(watch("ten", design, scale))):
        findings.warn("wrong-at-edge", "explores unevenly with 10 actions", [charge.evidence])


def late_in_a_run(lab: Lab, watch: Watch) -> Charge | None:
    """What happens only after some number of episodes."""
    if (episodes := beyond_its_numbers(lab)) <= MILD["episodes"]:
        return None
    with suppress(Stopped):
        d = watch("late", LATE | {"episodes": episodes + 120})
        late = d.explores(d.part(1 - 110 / (episodes + 120), 1))
        text = f"With ε=0.3, it missed the best action in {late} steps after episode {episodes}."
        if late.above(MILD["epsilon"]) > CONVINCING:
            return Charge("explores-too-much", CONVINCING, text)
    return None


def at_time_limits(lab: Lab, rule: Rule, findings: Findings) -> None:
    """The action that is bootstrapped from there is never played, but is chosen like any other."""

    def charges(scale: int) -> list[Charge]:
        trace = long_trace(lab, "cut short", CUT_SHORT, scale)
        d, made = decisions_in(trace, None), reversed(replay(rule, trace, limit=1000).made)
        tails = {u.last: e.choice.tail for u, e in made if u.situation == "truncation" and e.rate}
        looks, states = (
            np.array([(t, trace.steps[t].next_state) for t in tails], int).reshape(-1, 2).T
        )
        before, after = (
            trace.timeline.rows(states, np.maximum(looks + lag, 0)).sum(1) for lag in (-1, 1)
        )
        is_clear = (before == after).all(1) & (d.best_of(before) != NONE)
        missed = Tally.of(np.array([*tails.values()], float) < before.max(1) - 1e-3, is_clear)
        played = d.explores()
        text = f"It passed over the best action in {missed} of them, but in {played} other steps."
        weight = min(missed.above(SELDOM), played.below(SELDOM))
        found = [Charge("last-action-not-chosen", weight, text)]
        if "exploring-starts" not in findings.variants:
            opens = Tally.of(d.explored, d.clear_openings)
            text = (
                f"After a time limit, it opened {opens} episodes with an action that is not best."
            )
            found.append(
                Charge("stale-state", min(opens.above(SELDOM), played.below(SELDOM)), text)
            )
        return found

    is_cut = lab.profile.sees_truncation and lab.world.truncates and not lab.design.real
    with suppress(Stopped):
        if is_cut and lab.profile.acts and lab.first.table.watched and (charge := convict(charges)):
            findings.observe(charge.fault, [charge.evidence])


def _exploits(watch: Watch, label: str, fields: dict[str, Any]) -> Charge | None:
    design = GREEDY | {"episodes": 9, "live_states": 2, "patience": PATIENCE} | fields
    try:
        if not _misses(watch, label, design).hits:
            return None
        return convict(lambda scale: exploration.exploiting(watch(label, design, scale), 0.0))
    except Stopped:
        return None


def hold_to_evidence(watch: Watch, findings: Findings) -> None:
    """A schedule may fall as it likes, but one that is gone at once shows no exploration."""
    brief = watch("brief", BRIEF)
    if brief.strays_after(SHORT_LIFE):
        return
    wild, brief = watch("wild", WILD, LONGER), watch("brief", BRIEF, LONGER)
    if wild.strays_after(SHORT_LIFE) or brief.strays_after(SHORT_LIFE):
        return
    if max(np.count_nonzero(d.opening) for d in (wild, brief)) < 4 * SHORT_LIFE:
        return  # it stops early, so no exploration was missed
    episodes = next(count for count in range(1, SHORT_LIFE + 1) if not wild.strays_after(count))
    text = f"With ε=0.9, it never left the best action after episode {episodes}."
    findings.warn("epsilon-vanishes", evidence=[text])
    if episodes == 1:
        findings.leave_open(
            "exploration", "its exploration is over within an episode, too soon to judge"
        )
