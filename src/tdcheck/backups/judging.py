"""From a ledger to its ruling: which method the backups are of, and whether they keep to it."""

from __future__ import annotations

from collections.abc import Sequence

from tdcheck.backups import (
    bandits,
    endings,
    errors,
    misfits,
    planning,
    returns,
    sweeping,
    traces,
    trees,
    unused_traces,
)
from tdcheck.backups.ruling import Ruling
from tdcheck.backups.signs import held_lambda
from tdcheck.backups.walk import Walk
from tdcheck.interpret.moves import share
from tdcheck.model.backups import Ledger
from tdcheck.model.own_run import Stream

POLICY_GRADIENT = "it follows a policy gradient, and tdcheck judges value methods only"


def judge(ledger: Ledger, streams: Sequence[Stream]) -> Ruling | None:
    """None for what is no learner, or is a tabular one with no trace and no model."""
    backups, ruling = ledger.backups, Ruling(ledger)
    if len(backups) < errors.FEWEST or not any(b.direction or b.remainder for b in backups):
        return None
    walk = Walk(backups, streams)
    is_plain = walk.is_tabular and all(len(backup.direction) <= 1 for backup in backups)
    if share(backup.is_softmax for backup in backups) > 0.5:
        if bandits.is_gradient_bandit(backups):
            bandits.check_preferences(ruling)
        if ruling.target is None or (ruling.is_puzzling and len(backups[0].row) > 20):
            ruling = Ruling(ledger)
            ruling.puzzle("update", POLICY_GRADIENT)
    elif not any(backup.ahead for backup in backups):
        if pulls := bandits.first_bandit(backups):
            bandits.check(ruling, pulls)
        elif is_plain or backups[0].is_total or not all(backup.features for backup in backups):
            return None
        else:
            returns.check_episodes(ruling, walk, streams)
    elif is_plain and trees.branches(backups):
        trees.check(ruling, streams)
        return None if ruling.is_puzzling else ruling  # it may be any other n-step method
    elif is_plain and (own := misfits.with_errors_of_their_own(ledger)):
        ruling.memory, ruling.target = (
            "trace",
            "best" if own.pick else "played" if own.choice else "state",
        )
        ruling.observe(
            "error-of-each-entry",
            own,
            "A step's target went to earlier entries, as their traces faded.",
        )
    elif is_plain and walk.strength < 0.97 and (real := planning.real_steps(backups, streams)):
        _judge_planner(ruling, real, streams)
        if ruling.target != "best" and not (ruling.findings.faults and ruling.target is None):
            return None  # two tables or two players may take turns
        if ruling.is_puzzling and not Walk([backups[t] for t in real], streams).world:
            return sweeping.judge(ledger, streams) or ruling  # the step just taken may head a queue
    elif is_plain and (astray := planning.follows_its_plans(backups, streams)):
        ruling.memory, ruling.target = "model", "best"
        seen = "Its real steps began where the planned step before them had led."
        ruling.observe("planning-overwrites-state", astray, seen)
    elif is_plain and not ledger.is_wide:
        if walk.strength < 0.7:
            return sweeping.judge(ledger, streams) or _stuck_planner(ruling, streams)
        _judge_learner(ruling, walk)
        if ruling.memory == "none":  # it is a tabular method
            return None
    elif walk.strength < 0.9 and (longer := returns.lagged(backups)):
        returns.check_window(ruling, longer, streams)
    else:
        _judge_learner(ruling, walk)
    ruling.findings.note(*["linear-features"] * (not walk.is_tabular))
    return ruling


def _discount(ruling: Ruling, walk: Walk) -> float | None:
    """Checks the errors of the steps within episodes."""
    if sum(bool(backup.ahead) for backup in walk.backups) < errors.FEWEST:
        ruling.miss("update", "it bootstrapped too seldom to tell")
        return None
    errors.check_form(ruling, walk)
    if not ruling.is_closed:
        errors.name_broken_chain(ruling, walk)
    if not ruling.is_closed and walk.strength < 0.5:
        ruling.puzzle("update", "its updates do not lead from one step to the next")
    if not ruling.is_closed and len(walk.inner) < errors.FEWEST:
        ruling.miss("update", "it bootstrapped too seldom to tell")
        return None
    known = len(walk.world.answers) if walk.world and walk.ends else 0
    breaks = [t for t in range(known) if walk.links[t] is False and t not in walk.ends]
    if len(breaks) > 0.1 * known:
        ruling.puzzle(
            "update", "within episodes, its updates do not lead from one step to the next"
        )
    return None if ruling.is_closed else errors.identify(ruling, walk)


def _judge_learner(ruling: Ruling, walk: Walk) -> None:
    if not traces.step_sizes(walk.backups) and walk.is_tabular:
        ruling.memory = "trace"
    if gamma := _discount(ruling, walk):
        traces.check(ruling, walk, errors.meant_discount(ruling, walk, gamma))
        _finish(ruling, walk, gamma)
    elif ruling.is_puzzling and errors.is_well_formed(walk):
        _judge_ends(ruling, walk)
    if gamma and ruling.memory == "none" and not ruling.is_closed:
        unused_traces.check(ruling, walk, gamma)


def _judge_ends(ruling: Ruling, walk: Walk) -> None:
    """Whatever it bootstraps from, neither that nor its trace may reach past an episode's end."""
    backups, arrivals = walk.backups, walk.arrivals
    within = (arrives for t, arrives in enumerate(arrivals) if t not in walk.ends)
    if walk.strength > 0.9 or (walk.world and share(within) > 0.9):
        endings.check(ruling, walk)
    if held_lambda(ruling.ledger.held) or not any(backup.remainder for backup in backups):
        ends = (t for t, kind in walk.ends.items() if kind == "terminal" or t in walk.laps)
        over = (t for t in ends if t < len(arrivals) and not arrivals[t])
        misfits.check_clearing(ruling, backups, over)


def _judge_planner(ruling: Ruling, real: Sequence[int], streams: Sequence[Stream]) -> None:
    backups = ruling.ledger.backups
    walk, ruling.memory = Walk([backups[t] for t in real], streams), "model"
    if not (gamma := _discount(ruling, walk)):
        return
    if astray := planning.of_another_entry(backups, real):
        ruling.target = "best"
        seen = "Its planned updates subtract the value of one pair, and move that of another."
        return ruling.observe("wrong-old-value", astray, seen)
    errors.check_form(ruling, Walk(backups))
    alphas = traces.step_sizes(backups)
    if ruling.target != "best" or not alphas or any(backup.remainder for backup in backups):
        ruling.puzzle(
            "update", "it plans, but not by Q-learning's update of the entry that it read"
        )
    elif not ruling.is_closed:
        traces.check_step_sizes(ruling, walk, alphas)
        errors.meant_discount(ruling, walk, gamma)
        planning.check(ruling, real, gamma)
        _finish(ruling, walk, gamma)
        loops = {backup.loop for backup in backups} - {backup.loop for backup in walk.backups}
        ruling.planning_loops = tuple(sorted(loops))


def _stuck_planner(ruling: Ruling, streams: Sequence[Stream]) -> Ruling | None:
    """None unless the updates that follow the world's steps show why they make no chain."""
    backups = ruling.ledger.backups
    for real in planning.after_answers(backups, streams):
        if errors.FEWEST < len(real) < 0.6 * len(backups) and not ruling.is_closed:
            errors.name_broken_chain(ruling, Walk([backups[t] for t in real], streams))
    ruling.memory, ruling.target = "model", "best"
    return ruling if ruling.is_closed else None


def _finish(ruling: Ruling, walk: Walk, gamma: float) -> None:
    """Its errors have been read, so their faults stand whatever it went on to do with them."""
    endings.check(ruling, walk)
    if ruling.is_puzzling:
        return
    ruling.findings.inferred["gamma"] = round(gamma, 6)
    errors.check_whose_row(ruling, walk)
    ruling.choices = errors.choices(walk)
    leans = errors.leaning(ruling.choices)
    if leans == "worst" and ruling.target == "best" and walk.backups[-1].pick != "min":
        ruling.observe("worst-action", walk.backups[-1], "It bootstraps from the highest value.")
    elif leans == "worst":
        ruling.puzzle("exploration", "it prefers its lowest value, which is right only for costs")
    elif walk.controls:
        ruling.findings.settle("exploration", "pass" if leans else "unchecked")
