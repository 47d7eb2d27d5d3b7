"""A planner's last sweeps: each write must be a Bellman backup over the model that it used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tdcheck.algorithms import planning
from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import is_close, share
from tdcheck.interpret.naming import missing_discount
from tdcheck.model.own_run import Term, Track, Write

Backups = list[list[Term]]  # one for each action
_SETTLED = 0.02  # of the largest value: the most that one more sweep may change


def is_planner(track: Track) -> bool:
    """Its sweeps feed on their own results."""
    if not track.sweeps or share(map(_reads_others, track.writes)) < 0.1:
        return False
    written = {write.cell for write in track.writes}
    backups = (backup for write in track.writes for backup in _alternatives(write.terms))
    return share(cell in written for b in backups for term in b for cell in term.cells) > 0.3


def _reads_others(write: Write) -> bool:
    return any(term.options or set(term.cells) - {write.cell} for term in write.terms)


def _alternatives(terms: Sequence[Term]) -> Backups:
    """`R + γ·max(…)` is the largest of several backups too."""
    chosen = [term for term in terms if term.options]
    if len(chosen) != 1:
        return [list(terms)]
    others = [term for term in terms if term is not chosen[0]]
    weight, factors = chosen[0].weight, chosen[0].factors
    return [
        [*others, *(_scaled(term, weight, factors) for term in backup)]
        for option in chosen[0].options
        for backup in _alternatives(option)
    ]


def _scaled(t: Term, weight: float, factors: tuple[float, ...]) -> Term:
    factors = t.factors + factors
    return Term(
        t.weight * weight, t.value, 0, factors, t.cells, t.values, t.pick, t.options, t.obscure
    )


def _mass(backup: Iterable[Term]) -> float:
    return sum(term.weight for term in backup if term.is_estimate)


def _value(terms: Iterable[Term], table: Mapping[int, float]) -> float:
    total = 0.0
    for term in terms:
        values = [table.get(c, v) for c, v in zip(term.cells, term.values, strict=True)]
        values += [_value(option, table) for option in term.options]
        total += term.weight * (min if term.pick == "min" else max)(values, default=term.value)
    return total


def _picks(terms: Iterable[Term]) -> Iterator[str]:
    """Those that were made among unequal values."""
    for term in terms:
        if len({*term.values, *(_value(option, {}) for option in term.options)}) > 1:
            yield term.pick


def interpret(account: Account) -> None:
    track, findings, claim = account.track, account.findings, account.claim
    last = list({write.cell: write for write in track.writes}.values())
    backups = [b for w in last for b in _alternatives(w.terms) if _mass(b)]
    gamma = max(map(_mass, backups), default=0.0)
    factors = {f for backup in backups for term in backup if term.cells for f in term.factors}
    known = {1.0, *factors, *track.held.values()}
    odd = (
        w
        for w in last
        if any(
            t.obscure or (t.is_estimate and t.weight < 0) for b in _alternatives(w.terms) for t in b
        )
    )
    widest = max(last, key=lambda write: max(map(_mass, _alternatives(write.terms))))
    is_optimal = any(term.pick for write in last for term in write.terms)
    account.algorithm = (
        planning.VALUE_ITERATION if is_optimal else planning.POLICY_EVALUATION
    ).name
    account.vouches = all(sum(bool(t.weight and t.cells) for t in b) == 1 for b in backups)
    if write := next(odd, None):
        return account.puzzle("update", f"{account.sum_of(write)}, which is no Bellman backup")
    is_discount = 0 < gamma <= 1 + 1e-3 and any(is_close(gamma, each, 2e-2) for each in known)
    if not is_discount or share(is_close(_mass(b), gamma, 2e-2) for b in backups) < 0.3:
        shown = account.sum_of(widest)
        return account.puzzle(
            "update", f"{shown}, and the next values' weights do not sum to one discount"
        )
    findings.inferred["gamma"] = round(gamma, 6)
    if is_close(gamma, 1, 1e-3) and (idle := missing_discount(account, factors)):
        fault = next(f for f in planning.VALUE_ITERATION.faults if f.id == "gamma-missing")
        unused = f"`{idle[0]}` is {idle[1]:g}, and the next values' weights sum to 1."
        return account.observe(
            fault, widest, [f"In its own run, {account.sum_of(widest)}.", unused]
        )
    table = {write.cell: write.new for write in last}
    scale = max(map(abs, table.values())) or 1.0
    residual = max(abs(_value(write.terms, table) - write.new) for write in last)
    choices = [choice for choice in track.choices if _is_among_backups(choice)]
    unlike = [
        c
        for c in choices
        if max(map(_mass, c.options)) > gamma + 0.02 * (1 - gamma) + 1e-6 and _pays_by_action(c)
    ]
    if len({pick for write in last for pick in _picks(write.terms)}) > 1:
        account.miss("update", "it takes now the largest backup and now the smallest")
    elif track.is_whole and residual > _SETTLED * scale:
        account.puzzle(
            "update", f"it stopped while a sweep still changed a value by {residual:.3g}"
        )
    elif unlike:
        account.puzzle("update", "it compares actions with another discount than its backups have")
    elif not (is_optimal or track.is_whole):
        account.miss("update", "it was still evaluating a policy when it was cut short")
    elif not is_optimal and (choices or claim == planning.POLICY_ITERATION.name):
        _check_improvement(account, last, residual + 1e-3 * scale, claim)
    # Whether a state is terminal is part of the model, which only the program knows.
    findings.settle("terminal", "inapplicable")
    return None


def _is_among_backups(choice: Term) -> bool:
    terms = [term for option in choice.options for term in option]
    is_plain = not any(t.options or t.obscure or (t.cells and t.weight < 0) for t in terms)
    return is_plain and any(term.cells for term in terms)


def _pays_by_action(choice: Term) -> bool:
    """Otherwise any discount ranks the actions alike."""
    rewards = (
        sum(t.weight * t.value for t in option if not t.is_estimate) for option in choice.options
    )
    return len({round(reward, 9) for reward in rewards}) > 1


def _is_among(value: float, others: Iterable[float], slack: float) -> bool:
    return any(abs(value - other) <= 2 * slack for other in others)


def _check_improvement(
    account: Account, last: Sequence[Write], slack: float, claim: str | None
) -> None:
    """The values are optimal if each is the best of some comparison of backups."""
    table = {write.cell: write.new for write in last}
    choices = filter(_is_among_backups, account.track.choices)
    bests = [_value([choice], table) for choice in choices]
    values = [_value(write.terms, table) for write in last]
    unchosen = [
        v
        for v, w in zip(values, last, strict=True)
        if _reads_others(w) and not _is_among(v, bests, slack)
    ]
    unreached = [best for best in bests if not _is_among(best, [*values, 0.0], slack)]
    # A terminal state's actions are compared too, though its value is fixed.
    if bests and not unchosen and len(unreached) <= 0.1 * len(bests):
        account.algorithm = planning.POLICY_ITERATION.name
    elif claim != planning.POLICY_EVALUATION.name:
        account.miss("update", "its last values were not seen to be those of its best actions")
