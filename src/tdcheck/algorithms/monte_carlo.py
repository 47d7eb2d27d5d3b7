"""On-policy Monte Carlo prediction and control."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from statistics import fmean, median
from typing import ClassVar

from tdcheck.algorithms.common_faults import MOVE_FAULTS, ZERO_SKIPPED
from tdcheck.checks import acting, following
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.lab import Lab
from tdcheck.checks.learner import LearningAlgorithm
from tdcheck.reference.rules import td_target
from tdcheck.replay.rule import Rule, Update
from tdcheck.replay.trace import Situation, Trace

Cells = Sequence[tuple[int, int]]
CHECKS = ("update", "truncation", "exploration", "parameters", "protocol")
VISITS = {
    "first-visit": "only an entry's first visit in an episode counts",
    "every-visit": "every visit counts",
    "sample-average": "values are plain means of returns (step size 1/N)",
    "constant-alpha": "values move toward each return by α",
    "backwards": "with a step size α, an episode's updates go from its end to its start",
    "truncated-used": "an episode that was cut short counts with the rewards that it has",
    "truncated-dropped": "an episode that was cut short is discarded",
}


def returns(rewards: Sequence[float], gamma: float) -> list[float]:
    backwards = accumulate(reversed(rewards), lambda total, r: td_target(r, gamma, total))
    return list(backwards)[::-1]


def first_visits(cells: Sequence[Hashable]) -> list[int]:
    return sorted({cell: index for index, cell in reversed(list(enumerate(cells)))}.values())


def every_visit(cells: Cells) -> list[int]:
    return list(range(len(cells)))


def _last_visits(cells: Sequence[Hashable]) -> list[int]:
    return sorted(len(cells) - 1 - index for index in first_visits(cells[::-1]))


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(Rule):
    credited: Callable[[Cells], list[int]]
    returns: Callable[[Sequence[float], float], list[float]] = returns
    # For faults: returns that depend on which entries were visited.
    returns_at: Callable[[Cells, Sequence[float], float], list[float]] | None = None
    skipped: int | None = None  # for a fault: a step, from the start or the end, never credited
    backwards: bool = False
    dropped: frozenset[Situation] = frozenset()  # episodes that end so are discarded
    forgets: bool = True
    carries: bool = False  # for a fault: a return starts from that of the episode before
    kept: int = 0  # for a fault: only an episode's first steps or, if negative, its last
    skips_zero: bool = False  # for a fault: a return of 0 does not count
    # For a fault: what it makes of all of an entry's returns, in place of their mean.
    statistic: Callable[[Sequence[float]], float] | None = None

    own_schedule: ClassVar[bool] = False

    def episodes(self, trace: Trace) -> list[range]:
        return [e for e in trace.episodes if trace.steps[e[-1]].ending not in self.dropped]

    def updates(self, trace: Trace) -> Iterator[Update]:
        seen = defaultdict[tuple[int, int], list[float]](list)
        totals = [0.0]
        for episode in self.episodes(trace):
            steps = episode if self.forgets else range(episode.stop)
            steps = steps[self.kept :] if self.kept <= 0 else steps[: self.kept]
            cells = [trace.cell(step) for step in steps]
            rewards = trace.rewards[steps.start : steps.stop]
            gamma, at = self.value("gamma", trace), self.returns_at
            if self.carries:
                rewards[-1] += gamma * totals[0]
            totals = at(cells, rewards, gamma) if at else self.returns(rewards, gamma)
            skipped = None if self.skipped is None else self.skipped % len(steps)
            for index in self.credited(cells)[:: -1 if self.backwards else 1]:
                where = steps[index], episode[-1], episode.stop, episode, *cells[index]
                if self.statistic:
                    seen[cells[index]].append(totals[index])
                    yield Update(*where, target=self.statistic(seen[cells[index]]))
                elif index != skipped and (totals[index] or not self.skips_zero):
                    yield Update(*where, target=totals[index])

    def credible(self, trace: Trace, alphas: Sequence[float], epsilons: Sequence[float]) -> bool:
        keeps_latest = self.step_size == "constant" and (self.alpha or 0) > 0.999
        return not (keeps_latest and self.move is Rule.move)

    def at_truncation(self) -> list[Rule]:
        dropping: list[Situation] = [*self.dropped, "truncation"]
        return [
            replace(self, variants=("truncated-used",)),
            replace(self, dropped=frozenset(dropping), variants=("truncated-dropped",)),
        ]


def variants_of(lab: Lab, rule: MonteCarlo) -> list[Rule]:
    """Every way to count visits and to size steps."""
    steps = [
        replace(rule, variants=(*rule.variants, "constant-alpha")),
        replace(rule, backwards=not rule.backwards, variants=(*rule.variants, "constant-alpha")),
    ]
    if "alpha" not in lab.profile.sets:
        uses = tuple(parameter for parameter in rule.uses if parameter != "alpha")
        average = (*rule.variants, "sample-average")
        steps.insert(0, replace(rule, step_size="average", uses=uses, variants=average))
    capped = any(t.steps[e[-1]].ending == "cap" for t in lab.traces for e in t.episodes)
    drops: list[frozenset[Situation]] = [frozenset(), frozenset({"cap"})]
    visits = ((first_visits, "first-visit"), (every_visit, "every-visit"))
    return [
        replace(
            step,
            credited=credited,
            dropped=dropped,
            variants=(name, *step.variants, *["backwards"] * _order_shows(step, name)),
        )
        for dropped, step, (credited, name) in product(drops[: 1 + capped], steps, visits)
    ]


def _order_shows(rule: MonteCarlo, visits: str) -> bool:
    return rule.backwards and rule.step_size == "constant" and visits == "every-visit"


def _forwards(rewards: Sequence[float], gamma: float) -> list[float]:
    return returns(rewards[::-1], gamma)[::-1]


def _from_episode_start(rewards: Sequence[float], gamma: float) -> list[float]:
    return [total * gamma**step for step, total in enumerate(returns(rewards, gamma))]


def _undiscounted_at_zeros(rewards: Sequence[float], gamma: float) -> list[float]:
    def step(total: float, reward: float) -> float:
        return reward + gamma * total if reward else total

    return list(accumulate(reversed(rewards), step))[::-1]


def _stored_as_rewards_are(rewards: Sequence[float], gamma: float) -> list[float]:
    return [type(rewards[0])(total) for total in returns(rewards, gamma)]


def _summed_as_rewards_are(rewards: Sequence[float], gamma: float) -> list[float]:
    kind = type(rewards[0])
    return list(accumulate(reversed(rewards), lambda total, r: kind(r + gamma * total)))[::-1]


def _advanced_at(visits: Callable[[Cells], list[int]]) -> dict[str, object]:
    def totals(cells: Cells, rewards: Sequence[float], gamma: float) -> list[float]:
        steps = visits(cells)
        kept = dict(zip(steps, returns([rewards[step] for step in steps], gamma), strict=True))
        return [kept.get(step, 0.0) for step in range(len(cells))]

    return {"returns_at": totals, "credited": visits}


def _of_first_visit(cells: Cells, rewards: Sequence[float], gamma: float) -> list[float]:
    totals = returns(rewards, gamma)
    return [totals[cells.index(cell)] for cell in cells]


def _with_returns(
    *wrong: Callable[[Sequence[float], float], list[float]],
) -> tuple[dict[str, object], ...]:
    return tuple({"returns": each} for each in wrong)


def _other_statistics(size: float) -> tuple[dict[str, object], ...]:
    chosen: list[Callable[[Sequence[float]], float]] = [] if size else [median, max, min]
    chosen += [lambda totals: fmean(totals[-int(size) :])] * (size >= 2)
    return tuple({"statistic": each, "move": lambda old, new, alpha: new} for each in chosen)


RETURN_FAULTS = (
    Fault("gamma-missing", "never discounts: γ is missing from its returns", ({"gamma": 1.0},)),
    Fault(
        "return-forwards",
        "credits a state with the rewards before it, not those after it",
        _with_returns(
            _forwards,
            lambda rewards, gamma: list(accumulate(r * gamma**t for t, r in enumerate(rewards))),
        ),
        help="Go through the episode from its end: G = γ·G + R.",
    ),
    Fault(
        "returns-reversed",
        "computes its returns backwards and never turns the list around",
        _with_returns(lambda rewards, gamma: returns(rewards, gamma)[::-1]),
    ),
    Fault(
        "final-reward-only",
        "credits every state with the episode's last reward alone",
        _with_returns(
            lambda rewards, gamma: [rewards[-1]] * len(rewards),
            lambda rewards, gamma: returns([0.0] * (len(rewards) - 1) + [rewards[-1]], gamma),
        ),
        needs_early_rewards=True,
    ),
    Fault(
        "whole-episode-return",
        "credits every state with the whole episode's return",
        _with_returns(
            lambda rewards, gamma: returns(rewards, gamma)[:1] * len(rewards),
            lambda rewards, gamma: [sum(rewards)] * len(rewards),
        ),
        needs_early_rewards=True,
    ),
    Fault(
        "immediate-reward-only",
        "credits each state with its own reward alone",
        _with_returns(lambda rewards, gamma: list(rewards)),
    ),
    Fault(
        "gamma-misplaced",
        "applies γ to the wrong terms",
        _with_returns(
            lambda rewards, gamma: [gamma * total for total in returns(rewards, gamma)],
            lambda rewards, gamma: [gamma * total for total in returns(rewards, 1.0)],
            _from_episode_start,
        ),
        help="The first reward after a visit is not discounted: G = R + γ·G.",
    ),
)

# Only an own run shows it: code that is handed episodes may list each reward with the next state.
REWARDS_SHIFTED = Fault(
    "rewards-shifted",
    "credits each step with the return of the step after it",
    _with_returns(
        lambda rewards, gamma: returns([*rewards[1:], 0.0], gamma),
        lambda rewards, gamma: returns([*rewards[1:], rewards[-1]], gamma),
    ),
    help="Add a step's own reward to G before it is credited, and store the last reward once.",
)

WRONG_COUNT = Fault(
    "wrong-count",
    "divides by another count than the number of the entry's returns",
    help="Add 1 to the entry's own count for each return that it takes in, and then divide.",
)

FAULTS = (
    *RETURN_FAULTS,
    REWARDS_SHIFTED.written(),
    WRONG_COUNT,
    Fault(
        "credits-state-reached",
        "credits each step's return to the state that it reached, not the one that it left",
        help="List the state before the step overwrites it.",
    ),
    Fault(
        "last-visit",
        "counts an entry's last visit in an episode, not its first",
        ({"credited": _last_visits},),
        help="Going backwards, the first visit that you meet is the episode's last.",
    ),
    Fault(
        "visits-keyed-by-state",
        "tells first visits by the state alone, not by state and action",
        (
            {"credited": lambda cells: first_visits([state for state, _ in cells])},
            {"credited": lambda cells: _last_visits([state for state, _ in cells])},
        ),
    ),
    Fault(
        "buffer-not-cleared",
        "keeps the steps of earlier episodes in its buffer",
        ({"forgets": False},),
    ),
    Fault(
        "return-not-reset",
        "starts each episode's return from that of the episode before",
        ({"carries": True},),
        help="Set G = 0 for each episode.",
    ),
    Fault(
        "first-state-only",
        "credits only the state that an episode starts in",
        ({"credited": lambda cells: [0]},),
    ),
    Fault(
        "step-skipped",
        "never credits an episode's first step, or its last",
        ({"skipped": 0}, {"skipped": -1}),
        help="`range(T - 1, -1, -1)` goes from the last step to the first.",
    ),
    Fault(
        "repeated-visits-unrewarded",
        "leaves the steps of repeated visits out of its returns",
        (_advanced_at(first_visits), _advanced_at(_last_visits)),
        help="G = γ·G + R belongs before the test for a first visit, not inside it.",
    ),
    Fault(
        "first-return-repeated",
        "credits every visit with the return of the first",
        ({"returns_at": _of_first_visit},),
    ),
    Fault(
        "first-state-twice",
        "credits the state that an episode starts in twice",
        (
            {"credited": lambda cells: [0, *first_visits(cells)]},
            {"credited": lambda cells: [0, *every_visit(cells)]},
        ),
    ),
    Fault(
        "count-off-by-one",
        "divides by one more than the number of returns",
        ({"prior_count": 1.0},),
    ),
    Fault(
        "returns-not-averaged",
        "keeps the sum of its returns, or the latest one, not their mean",
        (
            {"move": lambda old, target, alpha: old + target},
            {"move": lambda old, target, alpha: target},
        ),
    ),
    Fault(
        "other-statistic",
        "keeps the median, an extreme or the latest few of its returns, not the mean of them all",
        forms_of_size=_other_statistics,
        may_be_meant=True,
    ),
    *MOVE_FAULTS,
    ZERO_SKIPPED.written({"skips_zero": True}, {"returns": _undiscounted_at_zeros}),
    Fault(
        "integer-returns",
        "cuts its returns to whole numbers when the rewards are",
        _with_returns(_stored_as_rewards_are, _summed_as_rewards_are),
        help="`np.zeros_like(rewards)` takes the rewards' type. Give it `dtype=float`.",
    ),
    Fault(
        "long-episodes-cut",
        "learns from only part of a long episode",
        forms_of_size=lambda size: ({"kept": -int(size)}, {"kept": int(size)}) * (size >= 2),
    ),
)


def _rules(lab: Lab) -> list[Rule]:
    if "target_policy" in lab.profile.sets:
        return []
    return variants_of(lab, MonteCarlo(credited=first_visits))


def _improves_its_policy(lab: Lab) -> bool:
    if not (lab.first.table.per_action and lab.profile.acts):
        return False
    if "epsilon" in lab.profile.sets and "policy" not in lab.profile.sets:
        return True
    if lab.given("policy") and lab.claim == MC_PREDICTION.name:
        return False
    is_meant = lab.claim == MC_CONTROL.name or lab.given("epsilon")
    return is_meant or acting.leans_greedy(lab) or following.changes_its_policy(lab)


MC_PREDICTION = LearningAlgorithm(
    name="mc-prediction",
    title="Monte Carlo prediction",
    section="5.1",
    trait="averages returns under a fixed policy",
    hint=r"(mc|montecarlo)\w*(pred|eval|estim)",
    checks=CHECKS,
    own_variants=VISITS,
    per_action=None,
    rules=_rules,
    faults=FAULTS,
    behaviour=following.follows_policy,
    suits=lambda lab: not _improves_its_policy(lab),
    limit="policy",
)

MC_CONTROL: LearningAlgorithm = LearningAlgorithm(
    name="mc-control",
    title="Monte Carlo control",
    section="5.4",
    trait="averages returns while it improves its policy",
    hint=r"(mc|montecarlo)\w*control|glie|exploringstart|^mces$",
    checks=CHECKS,
    own_variants=VISITS,
    rules=_rules,
    faults=FAULTS,
    behaviour=acting.improves_by_episode,
    suits=lambda lab: (
        _improves_its_policy(lab) or (not lab.profile.acts and lab.claim == MC_CONTROL.name)
    ),
    limit="soft",
)
