"""A planner's write as backups: one sum of rewards and weighted next values for each action."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tdcheck.model.own_run import Term, Write

Backups = list[list[Term]]


def reads_others(write: Write) -> bool:
    return any(term.options or set(term.cells) - {write.cell} for term in write.terms)


def alternatives(terms: Sequence[Term]) -> Backups:
    """`R + γ·max(…)` is the largest of several backups too."""
    chosen = [term for term in terms if term.options]
    if len(chosen) != 1:
        return [list(terms)]
    others = [term for term in terms if term is not chosen[0]]
    weight, factors = chosen[0].weight, chosen[0].factors
    return [
        [*others, *(scaled(term, weight, factors) for term in backup)]
        for option in chosen[0].options
        for backup in alternatives(option)
    ]


def scaled(t: Term, weight: float, factors: tuple[float, ...] = ()) -> Term:
    factors = t.factors + factors
    return Term(
        t.weight * weight, t.value, 0, factors, t.cells, t.values, t.pick, t.options, t.obscure
    )


def mass(backup: Iterable[Term]) -> float:
    return sum(term.weight for term in backup if term.is_estimate)


def reward(backup: Iterable[Term]) -> float:
    return sum(term.weight * term.value for term in backup if not term.is_estimate)


def is_subtracted(term: Term) -> bool:
    """A probability such as 1 − 0.8 − 0.1 − 0.1 is below 0 only by rounding."""
    return term.is_estimate and term.weight < -1e-12


def has_losses(write: Write) -> bool:
    return any(reward(backup) < 0 for backup in alternatives(write.terms))


def value(terms: Iterable[Term], table: Mapping[int, float]) -> float:
    """With the table's values in place of those that were read."""
    total = 0.0
    for term in terms:
        values = [table.get(c, v) for c, v in zip(term.cells, term.values, strict=True)]
        values += [value(option, table) for option in term.options]
        total += term.weight * (min if term.pick == "min" else max)(values, default=term.value)
    return total


def is_among_backups(choice: Term) -> bool:
    terms = [term for option in choice.options for term in option]
    is_plain = not any(t.options or t.obscure or is_subtracted(t) for t in terms)
    return is_plain and any(term.cells for term in terms)
