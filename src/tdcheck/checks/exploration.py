"""Tests of ε-greedy behaviour. Each draws on one run only, since code may seed itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tdcheck.checks.decisions import NONE, Decisions
from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS, Mask, Tally

HIGHEST_FLOOR = 0.2  # a schedule with a hard-coded floor explores this much at any ε
HIGHEST_HIDDEN_FLOOR = 0.12  # `if ε > floor: decay` shows nothing of its floor at ε = 0
EVENNESS = 0.25  # the relative slack on each action's share of exploration
ALWAYS = 0.85  # no way of exploring that draws at random keeps to one rank this often
DECLINE = 3.0  # standard deviations at which falling exploration excuses a low rate
PLAIN = 4.0  # and at which a habit is reported as a variant


class Charge(NamedTuple):
    fault: str
    weight: float  # the log of the evidence
    evidence: str


def strongest(charges: list[Charge]) -> Charge:
    """The first that convinces, as the specific come before the general; else the weightiest."""
    weightiest = max(charges, key=lambda charge: charge.weight, default=Charge("", 0.0, ""))
    return next((charge for charge in charges if charge.weight > CONVINCING), weightiest)


def _rivals(d: Decisions, ceiling: float) -> Iterator[Charge]:
    tallies = [(d.plays(rival), fault, words) for fault, words, rival in d.rivals()]
    for tally, fault, words in sorted(tallies, key=lambda each: -each[0].rate):
        # Random play meets every rival now and then, so only a habit names the fault.
        if tally.rate > max(0.55, 1 / d.count + 0.15):
            text = f"Where it differs from the best action, it played {words} in {tally} steps."
            yield Charge(fault, tally.above(ceiling), text)


def fixed_action(d: Decisions) -> list[Charge]:
    """No way of exploring keeps to one action where others are better."""
    charges = []
    for action in range(min(d.count, 4)):
        worse = d.learned & ~d.opening & (d.rows[:, action] < d.rows.max(1) - 1e-3)
        tally = Tally.of(d.action == action, worse)
        text = f"It played action {action} in {tally} steps where another was better."
        if (d.action == action).all():
            charges.append(Charge("fixed-action", tally.above(0.8), text))
    return charges


def exploiting(d: Decisions, epsilon: float) -> list[Charge]:
    """Whatever came before, the best action is missed with probability at most ε."""
    ceiling = max(epsilon, HIGHEST_FLOOR)
    setting = f"With ε={round(epsilon, 3):g}, it missed the best action in"
    charges = list(_rivals(d, ceiling))
    occasions = [
        *d.occasions(),
        ("reseeded-exploration", "where an earlier episode explored", d.explored_at(d.echo)),
        ("exploration-correlated", "just after exploring", d.explored_at(d.previous)),
    ]
    general = []
    for fault, words, occasion in sorted(occasions, key=lambda o: d.misses(~o[2]).rate):
        tally, rest = d.misses(occasion), d.misses(~occasion)
        text = f"{setting} {tally} steps {words}, and in {rest} others."
        if rest.rate <= ceiling and tally.exceeds(rest, DECLINE):
            charges.append(Charge(fault, tally.above(ceiling), text))
        else:
            general.append(Charge("not-greedy", tally.above(ceiling), text))
    fault = "explores-too-much" if epsilon > HIGHEST_FLOOR else "not-greedy"
    for words, tally in (
        ("steps", d.explores()),
        ("steps late in the run", d.explores(d.part(0.7, 1))),
        ("steps, ties included", d.misses(d.learned)),
    ):
        charges.append(Charge(fault, tally.above(ceiling), f"{setting} {tally} {words}."))
    return charges + general


def opening(d: Decisions, epsilon: float) -> list[Charge]:
    """An episode's first action is chosen like any other, or at random (exploring starts)."""
    strays, straying = Tally.of(d.explored, d.clear_openings), d.clear_openings & d.explored
    bests = np.array(
        [d.best_of(d.timeline.rows(s, d.time).sum(1)) for s in sorted(d.trace.live)[:8]]
    )
    habits = [*range(min(d.count, 8)), np.roll(d.action, 1), bests[0]]
    tallies = [Tally.of(d.action == habit, d.clear_openings) for habit in habits]
    uneven = max(tally.above((1 + EVENNESS) / d.count) for tally in tallies)
    # Random starts also play actions that are best in no state; a stale state's choice never is.
    best_nowhere = np.array([(bests != action).all(0) for action in range(d.count)])
    borrowed = Tally.of((bests == d.action).any(0), straying & best_nowhere.any(0))
    if d.count > 2:
        uneven = max(uneven, borrowed.above(1 - (1 - EVENNESS) / (d.count - 1)), SUSPICIOUS + 1)
    text = f"It opened {strays} episodes with another action than the best, and not at random."
    return [Charge("stale-state", min(strays.above(max(epsilon, HIGHEST_FLOOR)), uneven), text)]


def starts_omitted(d: Decisions) -> list[Charge]:
    """Exploring starts that are all the exploration there is must begin with every action."""
    charges = []
    for action in range(min(d.count, 16)):
        tally = Tally.of(d.action == action, d.clear_openings & (d.best != action))
        text = f"It explores only by its starts, and played action {action} in {tally} of them."
        charges.append(
            Charge("action-never-explored", tally.below(0.15 / d.count) * (not tally.hits), text)
        )
    return charges


def unequal_openings(d: Decisions, starts_at_random: bool) -> list[Charge]:
    """A schedule falls for an episode's first action and for its later ones alike."""
    first, later = Tally.of(d.explored, d.clear_openings), d.explores()
    weight = min(first.below(0.1), later.above(0.2))
    if not starts_at_random:
        weight = max(weight, min(later.below(0.1), first.above(0.2)))
    text = f"It left the best action in {first} first steps, but in {later} later ones."
    return [Charge("explores-too-little", weight, text)]


def evenness(d: Decisions, slack: float = EVENNESS) -> list[Charge]:
    """Given that the best action is not played, each other one is as likely."""
    if d.count < 3:
        return []
    share, exploring = 1 / (d.count - 1), d.clear & d.explored
    charges = []
    for action in range(min(d.count, 16)):
        tally = Tally.of(d.action == action, exploring & (d.best != action))
        fault = "uneven-exploration" if tally.hits else "action-never-explored"
        text = f"It picked action {action} in {tally} exploring steps, not about {share:.0%}."
        charges.append(Charge(fault, tally.below(share * (1 - slack)), text))
    for offset in range(1, min(d.count, 4)):
        tally = Tally.of(d.action == (d.best + offset) % d.count, exploring)
        text = f"It explored with the action {offset} after the best in {tally} steps."
        charges.append(Charge("uneven-exploration", tally.below(share * (1 - slack)), text))
    charges.sort(key=lambda charge: charge.fault)
    for fault, words, rival in (
        ("reseeded-exploration", "as an earlier episode did at that step", _if_explored(d, d.echo)),
        ("exploration-correlated", "as at the step before", _if_explored(d, d.previous)),
        ("uneven-exploration", "with the action after the best one", (d.best + 1) % d.count),
    ):
        tally = Tally.of(d.action == rival, exploring & (rival != NONE) & (rival != d.best))
        text = f"It explored {words} in {tally} steps, not about {share:.0%}."
        charges.append(Charge(fault, tally.above(share * (1 + slack)), text))
    ranked = np.argsort(d.rows, kind="stable")
    for words, rival in (("its worst action", ranked[:, 0]), ("its second best", ranked[:, -2])):
        tally = Tally.of(d.action == rival, exploring)
        text = f"It explored with {words} in {tally} steps, not about {share:.0%}."
        charges.insert(0, Charge("uneven-exploration", tally.above(ALWAYS), text))
    return charges


def _if_explored(d: Decisions, earlier: np.ndarray) -> np.ndarray:
    return np.where(d.explored_at(earlier), d.action[earlier], NONE)


def declines(d: Decisions, deviations: float = DECLINE) -> bool:
    """Whether any opening stretch of the run explores more than its end."""
    seen = np.cumsum(d.clear)
    late = d.explores(d.part(0.6, 1))
    stretches = (10, 30, 100, 300, int(0.4 * seen[-1]))
    return any(d.explores(seen <= stretch).exceeds(late, deviations) for stretch in stretches)


def too_little(d: Decisions, epsilon: float, floor: float) -> list[Charge]:
    """A low rate that holds from start to end is no schedule, unless it is as low as a floor."""
    if declines(d):
        return []
    visible = 1 - 1 / d.count
    early, late = d.explores(d.part(0, 0.25)), d.explores(d.part(0.25, 1))
    weight = min(early.below(0.85 * epsilon * visible), late.above(floor * visible))
    text = (
        f"With ε={epsilon:g} it left the best action in {d.explores()} steps, "
        f"not about {epsilon * visible:.0%}, and no more often at first than later."
    )
    return [Charge("explores-too-little", weight, text)]


def explores_by_merit(d: Decisions) -> float:
    """The log of the evidence that it shuns its worst action, or favours one by its bonus.

    Softmax and UCB do that, and ε-greedy does not.
    """
    if d.count < 3:
        return 0.0
    tried: dict[int, np.ndarray] = defaultdict(lambda: np.ones(d.count))
    counts = np.empty_like(d.rows)
    for index, (state, action) in enumerate(zip(d.state, d.action, strict=True)):
        counts[index] = tried[state]
        tried[state][action] += 1
    worst, exploring, share = d.best_of(-d.rows), d.clear & d.explored, 1 / (d.count - 1)
    bonus = np.sqrt(np.log(counts.sum(1, keepdims=True)) / counts)
    hopeful = (d.rows + 3 * bonus).argmax(1)
    return max(
        Tally.of(d.action == worst, exploring & (worst != NONE)).below(0.9 * share),
        Tally.of(d.action == hopeful, exploring & (hopeful != d.best)).above(1.1 * share),
    )


def fixations(d: Decisions) -> list[Charge]:
    """One action is favoured, whether or not it is the best."""
    charges, fair = [], 1 / d.count + 0.02
    for action in (0, d.count - 1):
        best, other = (
            Tally.of(d.action == action, d.clear & ((d.best == action) == is_best))
            for is_best in (True, False)
        )
        text = f"It played action {action} in {other} steps where another was best."
        charges.append(Charge("not-greedy", min(best.above(fair), other.above(fair)), text))
    return charges


def rising(d: Decisions, start: Mask) -> Charge:
    """Softmax too strays more as values draw together, but it shuns its worst action."""
    early, late = d.explores(start), d.explores(d.part(0.7, 1))
    worst = d.explores_worst()
    weight = min(early.below(0.12), late.above(0.25), worst.above(0.7 / max(d.count - 1, 1)))
    text = f"It left the best action in {early} early steps, but in {late} late ones."
    return Charge("exploration-inverted", weight if d.count > 2 else 0.0, text)


def unprompted(d: Decisions) -> list[Charge]:
    """For code whose ε we cannot set: only what no sound way of exploring would do."""
    charges = [*fixed_action(d), *_rivals(d, max(0.45, 1 / d.count + 0.15))]
    for fault, words, occasion in d.occasions():
        tally, rest = d.explores(occasion), d.explores(~occasion)
        weight = min(tally.above(0.85 - 1 / d.count), rest.below(0.3))
        text = f"It missed the best action in {tally} steps {words}, but only in {rest} others."
        if words.endswith("worth 0"):
            continue  # trying what is untried is a sound way to explore
        if fault == "action-zero-falsy" and tally.rate > 1.15 - 1 / d.count:
            fault = "not-greedy"  # for want of an action it would play any, and 0 among them
        if not words.startswith("in state"):  # softmax is unsure wherever values are close
            charges.append(Charge(fault, weight, text))
        elif d.count > 2:  # but is not always sure in one state, and at a loss in all the others
            weight = min(tally.below(0.03), rest.above(0.9 * (1 - 1 / d.count)))
            charges.append(Charge(fault, weight, text.replace("but only in", "but in")))
    echoed, rest = d.explores(d.explored_at(d.echo)), d.explores(~d.explored_at(d.echo))
    if not declines(d):
        text = f"It explored in {echoed} steps where an earlier episode had, and in {rest} others."
        charges.append(
            Charge("reseeded-exploration", min(echoed.above(0.6), rest.below(0.3)), text)
        )
    if Tally.of(d.explored, d.clear_openings).exceeds(d.explores(), DECLINE):
        for ceiling in (HIGHEST_FLOOR, 0.45):  # its later steps show that ε is no higher
            bounded = d.explores().below(ceiling)
            charges += [c._replace(weight=min(c.weight, bounded)) for c in opening(d, ceiling)]
    return [*charges, rising(d, d.part(0, 0.15)), *omissions(d)]


def omissions(d: Decisions) -> list[Charge]:
    """Only code that readily plays its worst action would play every action."""
    never = [charge for charge in evenness(d, 0.7) if charge.fault == "action-never-explored"]
    repeats = [charge for charge in evenness(d, 0.9) if charge.fault == "reseeded-exploration"]
    readily = d.explores_worst().above(0.3 / d.count)
    return [charge._replace(weight=min(charge.weight, readily)) for charge in never + repeats]
