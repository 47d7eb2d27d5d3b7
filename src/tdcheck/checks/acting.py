"""The exploration check for control: hold the actions played against the table."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain, pairwise, takewhile
from typing import Any

import numpy as np
from msgspec.structs import replace

from tdcheck.checks import acting_edges, exploration, misplays
from tdcheck.checks.decisions import NONE, Decisions, PlayedActions
from tdcheck.checks.exploration import PLAIN, Charge, strongest
from tdcheck.checks.findings import Findings
from tdcheck.checks.following import follows_policy, policy_charges
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS, Tally
from tdcheck.checks.watching import (
    BRIEF,
    ENOUGH,
    FRESH,
    GREEDY,
    LONG_OPENING,
    LONGER,
    MANY,
    MILD,
    NEVER,
    SPARSE,
    WILD,
    Watch,
    convict,
    decisions_in,
    long_probe,
    long_trace,
)
from tdcheck.replay.rule import Rule
from tdcheck.replay.tables import Timeline
from tdcheck.replay.trace import Trace


def greedy_share(trace: Trace) -> float:
    return 1 - decisions_in(trace, None).explores().rate


def explores_less_and_less(lab: Lab) -> bool:
    return exploration.declines(decisions_in(long_trace(lab, "mild", MILD, LONGER), None))


def leans_greedy(lab: Lab) -> bool:
    """Whether actions depend on the values at all; the last table stands in if none is watched."""
    try:
        trace = long_trace(lab, "mild", MILD)
    except Stopped:
        return False
    record = trace.table
    d = Decisions(
        trace,
        Timeline(record.initial, record.looks if record.watched else [(0, record.looks[0][1])]),
    )
    if lab.given("policy") and (d.action == np.argmax(trace.probe.policy, 1)[d.state]).all():
        return False  # the only action that it plays is the only one with a value
    known = d.best != NONE
    return Tally.of(~d.explored, known & ~d.opening).above(0.6) > SUSPICIOUS and not (
        lab.given("policy") and strongest(policy_charges(PlayedActions(trace))).weight < SUSPICIOUS
    )


def epsilon_greedy(lab: Lab, rule: Rule | None, findings: Findings) -> None:
    if lab.given("policy") and not lab.given("epsilon"):
        follows_policy(lab, rule, findings)
    else:
        improves_by_episode(lab, rule, findings)


def improves_by_episode(lab: Lab, rule: Rule | None, findings: Findings) -> None:
    """A policy that it is given is only where it starts."""

    def watch(label: str, design: dict[str, Any], scale: int = 1, since: float = 0.0) -> Decisions:
        if (label, scale, since) not in seen:
            trace = long_trace(lab, label, design, scale)
            seen[label, scale, since] = decisions_in(trace, rule, episodic=episodic, since=since)
        return seen[label, scale, since]

    seen: dict[tuple[str, int, float], Decisions] = {}
    firm = "epsilon" in lab.profile.sets
    if firm:
        lab.runs.foresee(long_probe(lab, *each) for each in _USUAL.items())
    episodic = lab.first.learns_within_episodes and _refreshes_by_episode(lab)
    if episodic:
        findings.warn("policy-per-episode")
    charge = _with_epsilon(lab, watch, findings) if lab.given("epsilon") else None
    if not firm and (charge or not lab.given("epsilon")):
        charge = _without_epsilon(lab, watch, findings)
    if charge:
        findings.observe(charge.fault, [charge.evidence], message=MESSAGES.get(charge.fault, ""))
    elif max(d.explores().trials for d in seen.values()) < ENOUGH:
        findings.leave_open("exploration", "its table had too few rows with one best action")


def _refreshes_by_episode(lab: Lab) -> bool:
    """Whether it keeps to the action that was best as the episode began, once another is."""
    trace = long_trace(lab, *(("greedy", GREEDY) if lab.given("epsilon") else ("mild", MILD)))
    d = decisions_in(trace, None)
    outdated = d.plays(d.best_of(d.timeline.rows(d.state, d.start).sum(1)))
    return outdated.trials >= 5 and outdated.rate > 0.6 and outdated.above(0.3) > SUSPICIOUS


_USUAL = {"greedy": GREEDY, "wild": WILD, "sparse": SPARSE, "zero": acting_edges.AT_ZERO}
_USUAL |= {"mild": MILD, "brief": BRIEF}
MESSAGES = {"parameter-ignored": "ignores the ε that it is given"}
LEAST_EPSILON, STEPS_WITHOUT_A_STRAY = 0.01, 3000  # to say that code never explores
WARM = 0.7  # the share of a long run by which a warm-up must be over


def _with_epsilon(lab: Lab, watch: Watch, findings: Findings) -> Charge | None:
    greedy, wild = watch("greedy", GREEDY), watch("wild", WILD)
    strays, explores = greedy.explores(), wild.explores()
    if strays.rate > 0.8 * (1 - 1 / greedy.count) and _warms_up(watch):
        findings.warn("warm-up")
        return _after_warming_up(watch)
    if (fixed := strongest(exploration.fixed_action(wild))).weight > CONVINCING:
        return fixed
    if explores.trials and (strays.rate > 0.2 or explores.rate < 0.3) and _ignores_epsilon(lab):
        text = f"It plays the same actions at ε=0 as at ε=1, leaving the best in {explores} steps."
        return Charge("parameter-ignored" if explores.hits else "no-exploration", CONVINCING, text)

    def exploiting(label: str, design: dict[str, Any]) -> Charge | None:
        def charges(scale: int) -> list[Charge]:
            d, epsilon = watch(label, design, scale), design["epsilon"]
            found = exploration.exploiting(d, epsilon)
            if not findings.is_faulted("protocol"):  # a throwaway step opens episodes too
                found += exploration.opening(d, epsilon)
            return found

        return convict(charges)

    def exploring(scale: int) -> list[Charge]:
        d = watch("wild", WILD, scale)
        floor = exploration.HIGHEST_FLOOR + 0.1 if strays.hits else exploration.HIGHEST_HIDDEN_FLOOR
        return exploration.evenness(d) + exploration.too_little(d, WILD["epsilon"], floor)

    def starting(scale: int) -> list[Charge]:
        random_starts = Tally.of(greedy.explored, greedy.clear_openings).rate > 0.2
        return exploration.unequal_openings(watch("brief", BRIEF, scale), random_starts)

    if charge := exploiting("greedy", GREEDY) or acting_edges.among_zeros(lab, watch, findings):
        designs = {"greedy": GREEDY, "sparse": SPARSE}
        with suppress(Stopped):
            runs = [watch(label, design, LONGER) for label, design in designs.items()]
            runs = runs[: 1 + acting_edges.has_sparse_rewards(lab)]
            charge = misplays.renamed(charge, runs, watch("mild", MILD))
    charge = charge or acting_edges.at_zero(watch) or convict(exploring) or exploiting("mild", MILD)
    charge = charge or (None if findings.is_faulted("protocol") else convict(starting))
    charge = charge or acting_edges.late_in_a_run(lab, watch)
    if charge and strays.rate > 0.4 and explores.rate < 0.25:
        return charge._replace(fault="exploration-inverted")
    if not charge:
        if "epsilon" in lab.profile.sets:
            acting_edges.hold_to_evidence(watch, findings)
            acting_edges.warn_of_edges(lab, watch, findings)
        _note_habits(greedy, findings)
        if exploration.declines(wild, PLAIN) or exploration.declines(watch("mild", MILD), PLAIN):
            findings.note("epsilon-schedule")
        if explores.above(WILD["epsilon"] * (1 - 1 / wild.count)) > CONVINCING / 2:
            findings.note("explores-non-greedy-only")
    return charge


def _warms_up(watch: Watch) -> bool:
    """Whether it acts at random for its first episodes, and heeds ε after them."""
    designs = {"greedy": GREEDY, "brief": BRIEF}
    low, high = (watch(label, design, LONGER) for label, design in designs.items())
    late = low.explores(low.part(WARM, 1))
    return late.trials >= ENOUGH and not late.hits and high.explores(high.part(WARM, 1)).rate > 0.2


def _after_warming_up(watch: Watch) -> Charge | None:
    brief, mild = watch("brief", BRIEF, LONGER, WARM), watch("mild", MILD, LONGER, WARM)
    charges = [
        *exploration.evenness(watch("brief", BRIEF, LONGER)),
        *exploration.evenness(brief),
        *exploration.exploiting(mild, MILD["epsilon"]),
    ]
    charge = strongest(charges)
    return charge if charge.weight > CONVINCING else None


def _ignores_epsilon(lab: Lab) -> bool:
    probes = [lab.probe(f"pair {index}", lengths=(30,), episodes=3) for index in range(4)]
    return all(
        lab.run(replace(probe, epsilon=NEVER)).calls == lab.run(replace(probe, epsilon=0.99)).calls
        for probe in probes
    )


def _never_strays(lab: Lab, watch: Watch, long_run: Decisions) -> bool:
    """Rare exploration shows in a long run, and a fast decay at the start of fresh ones."""
    hopeful = all(min(long_run.trace.table.initial[0][s]) > 0 for s in long_run.trace.live)
    tiny_epsilon = any(0 < constant < LEAST_EPSILON for constant in lab.profile.constants)
    if (
        hopeful
        or tiny_epsilon
        or long_run.explores().trials < STEPS_WITHOUT_A_STRAY
        or _wanders(lab)
    ):
        return False
    fresh = (watch(f"fresh {index}", FRESH) for index in range(15))
    return all((d.best_either_way | d.opening).all() for d in chain([long_run], fresh))


def _wanders(lab: Lab) -> bool:
    """Where its own env seldom rewards, acting at random among equal values is exploring."""
    own = lab.real_trace
    if own is None or not own.steps or min(own.rewards) < 0:
        return False
    unrewarded = takewhile(lambda step: not step.reward, own.steps)
    opening = {step.action for step in unrewarded if step.state == own.steps[0].state}
    return len(opening) > 1


def _without_epsilon(lab: Lab, watch: Watch, findings: Findings) -> Charge | None:
    d = watch("mild", MILD)
    late = d.explores(d.part(WARM, 1))
    # Any rate may be meant, but a normal draw is under a bound of 0 to 1 at least half the time.
    if lab.profile.has_normal_coin and late.above(0.3 * (1 - 1 / d.count)) > SUSPICIOUS:
        return Charge("normal-coin", CONVINCING, f"It left the best action in {late} late steps.")
    unsure = 0 < exploration.explores_by_merit(d) < CONVINCING / 2
    is_spent = d.explores().rate <= 0.05 and _explores_at_first(watch, d)
    if not is_spent and (unsure or not 0.05 < d.explores().rate < 0.6 * (1 - 1 / d.count)):
        d = watch("mild", MILD, LONGER)  # a slow schedule may not have begun to exploit
        charge = strongest(exploration.unprompted(d))
        if charge.weight <= CONVINCING and d.explores().rate > 0.85 * (1 - 1 / d.count):
            with suppress(Stopped):
                opening = watch("long opening", LONG_OPENING)
                rising = exploration.rising(opening, opening.start == 0)
                many = watch("many", MANY)
                charge = strongest([rising, *exploration.fixations(many)])
                if many.explores(many.part(0.7, 1)).rate > 0.95 * (1 - 1 / d.count):
                    findings.warn("never-exploits")
        if charge.weight > CONVINCING:
            return charge
    elif convicted := convict(lambda scale: exploration.unprompted(watch("mild", MILD, scale))):
        return convicted
    if d.explores().hits < 150 and d.count > 2 and (never := _opening_omits_an_action(watch)):
        return never
    _note_habits(d, findings)
    explores = d.explores()
    late_openings = Tally.of(d.explored, d.clear_openings & d.part(WARM, 1))
    if is_spent:
        findings.note("hard-coded", "epsilon-schedule")
    elif "exploring-starts" in findings.variants and not explores.hits and late_openings.rate > 0.2:
        omitted = strongest(exploration.starts_omitted(watch("mild", MILD, LONGER)))
        return omitted if omitted.weight > CONVINCING else None
    elif _never_strays(lab, watch, d):
        text = f"After an episode's first step, it left the best action in {explores} steps."
        fault = "no-exploration" if d.best_either_way.all() else "explores-too-little"
        return Charge(fault, CONVINCING, text)
    elif explores.hits < 3 or exploration.explores_by_merit(d) > CONVINCING / 2:
        findings.warn("other-exploration")
    else:
        findings.note("hard-coded")
        if exploration.declines(d, PLAIN):
            findings.note("epsilon-schedule")
        else:
            epsilon = min(explores.rate / (1 - 1 / d.count), 1)
            if not exploration.declines(d, 2) and (meant := _complement(lab, epsilon, findings)):
                text = f"It explores with ε≈{epsilon:.2f}, where its code has only {meant:g}."
                return Charge("exploration-inverted", CONVINCING, text)
            findings.inferred.setdefault("epsilon", round(epsilon, 2))
    return None


def _opening(watch: Watch, scale: int = 1) -> Decisions:
    """A schedule that falls by the episode explores enough to judge only in long first ones."""
    return watch(f"opening {scale}", {"lengths": (150 * scale,), "episodes": 4})


def _explores_at_first(watch: Watch, later: Decisions) -> bool:
    """Whether its ε falls so fast that a longer run would add only greedy steps."""
    with suppress(Stopped):
        first = _opening(watch)
        is_uniform = exploration.explores_by_merit(first) <= SUSPICIOUS
        return is_uniform and first.explores().exceeds(later.explores(), 2 * PLAIN)
    return False


def _opening_omits_an_action(watch: Watch) -> Charge | None:
    with suppress(Stopped):
        return convict(lambda scale: exploration.omissions(_opening(watch, scale)))
    return None


def _complement(lab: Lab, epsilon: float, findings: Findings) -> float | None:
    """A constant of the code's that is 1 − ε, when ε is high and is none of its constants."""
    spare = [c for c in lab.profile.constants if c not in findings.inferred.values()]
    # Exploring only the other actions makes ε look up to twice as large.
    if epsilon < 0.7 or any(0.5 <= c <= 1 and epsilon / 2 <= c <= epsilon + 0.04 for c in spare):
        return None
    return next((c for c in spare if c > 0 and abs(1 - c - epsilon) < 0.04), None)


def _note_habits(d: Decisions, findings: Findings) -> None:
    usual = d.explores()
    if Tally.of(d.explored, d.clear_openings).exceeds(usual, PLAIN):
        findings.note("exploring-starts")
    changed = (d.best != d.best_before) & (d.best != NONE) & (d.best_before != NONE) & ~d.opening
    before, after = (Tally.of(d.action == best, changed) for best in (d.best_before, d.best))
    if before.exceeds(after, 2):
        findings.note("action-before-update")
    tied = (d.best == NONE) & (d.rows == d.rows_before).all(1) & ~d.opening
    first, last = d.rows.argmax(1), d.count - 1 - d.rows[:, ::-1].argmax(1)
    if all(Tally.of(d.action != end, tied).exceeds(usual, PLAIN) for end in (first, last)):
        findings.note("random-ties")


def _is_tossed(turns: list[list[int]]) -> bool:
    """Turns that follow a clock may fall on one table at every end, as episodes' lengths recur."""
    changes = [a != b for turn in turns for a, b in pairwise(turn)]
    return 0.35 < float(np.mean(changes)) < 0.65 and len({tuple(turn) for turn in turns}) > 20


def two_tables(lab: Lab, rule: Rule, findings: Findings) -> None:
    """Double Q acts on both tables, and gives them turns by a fair coin or in strict order."""
    if lab.profile.acts:
        epsilon_greedy(lab, rule, findings)
    if not lab.first.table.watched:
        return

    def charges(scale: int) -> list[Charge]:
        trace = long_trace(lab, "mild", MILD, scale)
        layers = {look: cell[0] for look, writes in trace.table.looks for cell in writes}
        turns = [[layers[t + 1] for t in episode if t + 1 in layers] for episode in trace.episodes]
        turns = [turn for turn in turns if turn]
        if all(len(set(turn)) == 1 for turn in turns):
            turns = [[turn[0] for turn in turns]]  # a whole episode is one turn
        occasions = {"turns": np.concatenate([[], *turns])}
        if all(a != b for turn in turns for a, b in pairwise(turn)):
            findings.note("alternating")
        elif len(turns) > 1 and _is_tossed(turns):
            ends = (episode.stop for episode in trace.episodes if episode.stop in layers)
            occasions["turns at an episode's end"] = np.array([layers[end] for end in ends])
            d = decisions_in(trace, None)
            tossed = np.array([layers.get(step + 1, NONE) for step in d.time.tolist()])
            kinds = {
                "turns of steps that explore": d.clear & d.explored,
                "turns with a positive reward": np.array(trace.rewards)[d.time] > 0,
                "turns at an episode's start": d.opening,
                "turns of action 0": d.action == 0,
                "turns in one state": d.state == trace.probe.live[-1],
            }
            occasions |= {words: tossed[kind] for words, kind in kinds.items()}
        found = []
        for words, tosses in occasions.items():
            tally = Tally.of(tosses == 1, tosses >= 0)
            weight = max(tally.above(0.53), tally.below(0.47))
            found.append(Charge("unfair-coin", weight, f"The second table got {tally} {words}."))
        return found

    if charge := convict(charges):
        findings.observe(charge.fault, [charge.evidence])
    elif odds := _odds_of_turns(long_trace(lab, "mild", MILD)):
        findings.warn("inexact-exploration", f"gives one table its turn with probability {odds:g}")


def _odds_of_turns(trace: Trace) -> float | None:
    """Those of a coin that decides every turn, unless it is fair. It is tossed after the step."""
    layers = {look: cell[0] for look, writes in trace.table.looks for cell in writes}
    for coin in (coin for coin in trace.run.coins if len(coin) > 100):
        outcomes = {(is_below, layers[step]) for step, _, is_below in coin if step in layers}
        if len(outcomes) == 2 == len(dict(outcomes)) == len({layer for _, layer in outcomes}):
            return None if coin[0][1] == 0.5 else coin[0][1]
    return None
