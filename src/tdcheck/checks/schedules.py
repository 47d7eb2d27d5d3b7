"""The course that α and ε take over a run. A schedule is its author's own, so these only warn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from math import isclose, log
from typing import Any, NamedTuple

import numpy as np

from tdcheck.checks import edges
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.watching import LATE, MILD, decisions_in, long_trace
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import FALLING
from tdcheck.replay.trace import Trace

SLIGHT = 2e-5  # a relative change that is taken for rounding
ENOUGH = 20  # strays, all on one side of a coin of fixed odds, to take it for the coin of ε
HALF_LIFE = 150  # steps; a decay as fast as this was meant for episodes


class Course(NamedTuple):
    """The values that α or ε took, in order, and the episode of each, counted from 0."""

    values: Sequence[float]
    episodes: Sequence[int]
    is_shared: bool = True  # by all states and entries

    @property
    def levels(self) -> list[float]:
        """Without repeats."""
        found = list(self.values[:1])
        for value in self.values:
            found += [value] * (not isclose(value, found[-1], rel_tol=SLIGHT))
        return found


def flaw(course: Course, symbol: str) -> str:
    """What is amiss with a schedule's shape, to complete "it …"; or nothing."""
    return jump(course, symbol) or _compounding(course.levels, symbol) or _haste(course, symbol)


def jump(course: Course, symbol: str) -> str:
    moves = [
        (a - b, a, b, episode)
        for (a, b), episode in zip(pairwise(course.values), course.episodes[1:], strict=True)
    ]
    for _, before, after, episode in moves:
        if after > 1.01 * before + 0.001:
            return f"raises {symbol} from {before:.3g} to {after:.3g} in episode {episode + 1}"
    if len(moves) > 1:
        (second, *_), (drop, before, after, episode) = sorted(moves)[-2:]
        if drop > max(8 * second, 0.55 * before, 0.2 * course.values[0]):
            return (
                f"drops {symbol} at once from {before:.3g} to {after:.3g}, in episode {episode + 1}"
            )
    return ""


def _compounding(levels: Sequence[float], symbol: str) -> str:
    """Its falls grow as 1, 2, 3. Those of a cosine or a parabola grow as 1, 3, 5."""
    if len(levels) < 5 or min(levels[:5]) <= 0:
        return ""
    falls = [log(a / b) for a, b in pairwise(levels[:5])]
    growth = [b - a for a, b in pairwise(falls)]
    is_even = min(growth) > 0.7 * max(growth) > 0
    if is_even and any(abs(falls[0] / growth[0] - first) < 0.2 for first in (1, 2)):
        shown = ", ".join(f"{level:.4g}" for level in levels[:5])
        return f"compounds its decay, by applying it to the {symbol} already decayed: {shown}"
    return ""


def check(lab: Lab, rule: Rule, findings: Findings) -> None:
    if lab.first.table.watched and not lab.design.real:
        with suppress(Stopped):
            for message in _of_step_size(lab, rule):
                findings.warn("odd-schedule", message)
        with suppress(Stopped):
            for message in _of_exploration(lab, rule, findings) if _tosses(lab) else ():
                findings.warn("odd-schedule", message)


def _tosses(lab: Lab) -> bool:
    follows = lab.given("policy") and not lab.given("epsilon")
    return lab.profile.acts and lab.first.table.per_action and not follows


def _of_step_size(lab: Lab, rule: Rule) -> Iterator[str]:
    if rule.step_size in FALLING:
        course = _alphas(rule, long_trace(lab, "mild", MILD))
        if message := flaw(course, "α") or _past_zero(lab, course):
            yield message
        if "alpha_floor" in lab.profile.limits and lab.given("alpha"):
            yield from _below_floor(_alphas(rule, _steady(lab)), "α")


def _past_zero(lab: Lab, course: Course) -> str:
    """A fall by one amount each time is followed from a start so low that it soon reaches 0."""
    falls = -np.diff(course.levels[:6])
    if len(falls) < 5 or np.ptp(falls) > 0.1 * falls[0] or "alpha" not in lab.profile.sets:
        return ""
    trace = long_trace(lab, "low", MILD | {"alpha": 20 * falls.mean(), "episodes": 60})
    moves = []  # toward an episode's last reward, which is the whole of that target
    for last in (e[-1] for e in trace.episodes[-20:] if trace.steps[e[-1]].terminated):
        state, column = trace.cell(last)
        old, new = (trace.timeline.rows(state, last + lag).sum(0)[column] for lag in (0, 1))
        moves.append((new - old) * (trace.rewards[last] - old))
    text = f"lowers α by {falls.mean():.2g} at a time with no floor, so that it turns negative"
    return text * bool(len(moves) > 5 and max(moves) < 0)


def _of_exploration(lab: Lab, rule: Rule, findings: Findings) -> Iterator[str]:
    trace = long_trace(lab, "mild", MILD)
    given = trace.probe.epsilon if "epsilon" in lab.profile.sets else None
    odds = {each for coin in trace.run.coins for _, each, _ in coin}
    course = Course([given], [0]) if given and odds == {given} else _epsilons(trace)
    if not course.values:
        return
    if message := flaw(course, "ε"):
        yield message
    count, (first, *later) = trace.probe.n_actions, course.levels
    shares = (1, count / (count - 1 or 1), (count - 1) / count)  # of all actions, or of the others
    if later:
        findings.note("epsilon-schedule")
        if rule.exploration == "falling" and course.is_shared:
            _hold_expectation(replay(rule, trace, limit=1000).epsilons.values, course, findings)
        if "epsilon_floor" in lab.profile.limits and given:
            yield from _below_floor(_epsilons(_steady(lab)), "ε")
        yield from _late(lab, rule, has_fallen=_keeps_falling(course) or rule.step_size in FALLING)
        return
    if given and not any(isclose(first, share * given, rel_tol=0.02) for share in shares):
        yield f"explores with probability {first:.3g} when ε is {given:g}"
    if "epsilon" in rule.uses and rule.linear_in_epsilon:
        expected = rule.value("epsilon", trace)
        is_other = not any(isclose(first, share * expected, rel_tol=0.02) for share in shares)
        if rule.exploration in FALLING or is_other:
            message = f"always explores with ε={first:.3g}, but takes its expectation under another"
            findings.warn("expects-other-policy", message)
    yield from _late(lab, rule, has_fallen=rule.step_size in FALLING)


def _keeps_falling(course: Course) -> bool:
    later = [v for v, episode in zip(course.values, course.episodes, strict=True) if episode]
    return len(Course(later, ()).levels) > 1


def _hold_expectation(expected: Sequence[float], played: Course, findings: Findings) -> None:
    """Where both fall, they should end alike, but for how ε is shared among the actions."""
    if (
        expected
        and not 0.7 * played.values[-1] - 0.005 < expected[-1] < 1.4 * played.values[-1] + 0.005
    ):
        message = (
            f"ends by exploring with ε={played.values[-1]:.2g}, but expects {expected[-1]:.2g}"
        )
        findings.warn("expects-other-policy", message)


def _late(lab: Lab, rule: Rule, *, has_fallen: bool) -> Iterator[str]:
    """ε may change only after some number that the code holds."""
    has_decay = "decay" in lab.profile.limits and not has_fallen
    hastened, beyond = edges.hastened_episodes(lab), edges.beyond_its_numbers(lab)
    # Some code decays only when it is paid what its own env pays for a win.
    fields: dict[str, Any] = LATE | {"payouts": (1.0, *edges.payouts(lab))}
    if hastened and not has_decay and beyond <= MILD["episodes"]:
        fields |= {"episodes": hastened, "lengths": (4,)}
    elif has_decay or beyond > MILD["episodes"]:
        fields["episodes"] = beyond + 240
    else:
        return
    trace = long_trace(lab, "late", fields | {"hastens": hastened > 0})
    course = _epsilons(trace)
    if message := jump(course, "ε"):
        yield message + ", with its numbers above 1,000 lowered" * trace.probe.hastens
    elif (
        has_decay
        and course.values
        and not _keeps_falling(course)
        and replay(rule, trace, limit=1000).matches
    ):
        yield f"has a decay, but neither ε nor α fell from episode 2 to {len(trace.episodes)}"


def _steady(lab: Lab) -> Trace:
    return long_trace(lab, "steady", MILD | {"steady": True, "episodes": 60})


def _below_floor(course: Course, symbol: str) -> Iterator[str]:
    """Each floor was set to the starting value. Code may test it before one more fall."""
    if len(levels := course.levels) > 3 and levels[-1] < levels[0]:
        yield f"lets {symbol} fall to {levels[-1]:.3g}, below its floor of {levels[0]:.3g}"
    elif len(levels) > 3 and levels == sorted(levels):
        yield f"adds its floor to {symbol} again and again, so {symbol} never comes down to it"


def _haste(course: Course, symbol: str) -> str:
    values, episodes, start = course.values, course.episodes, [*course.values, 0][0]
    falls = [
        (a > b * (1 + SLIGHT), e == f)
        for (a, b), (e, f) in zip(pairwise(values), pairwise(episodes), strict=True)
    ]
    if course.is_shared and falls.count((True, True)) > 5 and min(values[:HALF_LIFE]) < start / 2:
        steps = next(index for index, value in enumerate(values) if value < start / 2)
        return f"decays {symbol} at every step, not every episode, and halves it in {steps} steps"
    if not course.is_shared and min(values[:15], default=0) < start / 100:
        return f"lets {symbol} fall a hundredfold within 15 visits, too fast to learn with"
    return spent(course, symbol)


def spent(course: Course, symbol: str) -> str:
    values, episodes, _ = course
    if 0 in values and (first := episodes[[*values].index(0)]) < 0.4 * episodes[-1]:
        return f"lets {symbol} reach 0 after {first} of {episodes[-1] + 1} episodes"
    return ""


def _epsilons(trace: Trace) -> Course:
    """By the coin that has every stray from the best action on one of its sides."""
    d = decisions_in(trace, None)
    strays = d.time[d.clear & d.explored].tolist()
    episodes = dict(zip(d.time.tolist(), (np.cumsum(d.opening) - 1).tolist(), strict=True))
    courses = []
    for coin in trace.run.coins:
        sides = {step: is_below for step, _, is_below in coin}
        taken = {sides.get(step) for step in strays} or {True}
        if taken in ({True}, {False}) and not {*sides.values()} <= taken:
            seen = [
                (
                    trace.steps[step].state,
                    min(max(odds if True in taken else 1 - odds, 0), 1),
                    episodes[step],
                )
                for step, odds, _ in coin
                if step in episodes
            ]
            courses += [_course(seen, by_key=_keeps_apart(seen))] * bool(seen)
    likely = (
        course
        for course in courses
        if len(strays) >= (3 if course.levels[1:] else ENOUGH)
        or course.values[0] == trace.probe.epsilon
    )
    return min(likely, key=lambda course: sum(course.values), default=Course([], []))


def _keeps_apart(seen: Sequence[tuple[Hashable, float, int]]) -> bool:
    """Whether each state has a schedule of its own: ε rises, but never within one state."""

    def rises(part: Sequence[tuple[Hashable, float, int]]) -> bool:
        return any(b > a for (_, a, _), (_, b, _) in pairwise(part))

    by_state = groupby(sorted(seen, key=lambda each: hash(each[0])), lambda each: each[0])
    return rises(seen) and not any(rises([*part]) for _, part in by_state)


def _alphas(rule: Rule, trace: Trace) -> Course:
    result = replay(rule, trace, limit=1000)
    numbers = {episode.start: number for number, episode in enumerate(trace.episodes)}
    seen = [(each.key, each.value, numbers[each.episode]) for each in result.alphas.measured]
    return _course(seen * result.matches, by_key=result.alphas.per_entry)


def _course(seen: Sequence[tuple[Hashable, float, int]], *, by_key: bool) -> Course:
    """Of schedules that are kept apart by a key, the longest."""
    busiest = [key for key, _ in Counter(key for key, *_ in seen).most_common(1)]
    kept = [each for each in seen if not by_key or each[0] in busiest]
    return Course([value for _, value, _ in kept], [episode for *_, episode in kept], not by_key)
