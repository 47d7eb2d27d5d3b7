"""Batch TD(0) and batch Monte Carlo: each addend is an error, and a pass's sums move the table."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tdcheck.algorithms import batch, monte_carlo, one_step
from tdcheck.interpret.account import Account
from tdcheck.interpret.episode_fits import best_fit, fits_of
from tdcheck.interpret.listing import Episode, Listing
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import idle_discount
from tdcheck.model.own_run import OwnRun, Stream, Term, Track, Write

Pass = list[Move]
_FEWEST = 6  # errors in the longest pass


def interpret(account: Account, run: OwnRun) -> bool:
    """False unless its sums are applied to the table, and its errors have a learner's form."""
    track = account.track
    moves = [move for write in track.writes if (move := _as_move(write, track))]
    passes = [[*each] for _, each in itertools.groupby(moves, lambda move: move.write.turn)]
    if len(moves) < len(track.writes) or not _are_applied(passes):
        return False
    longest = max(passes, key=len)
    is_batch = any(_cells(one) == _cells(other) for one, other in itertools.pairwise(passes[:9]))
    account.vouches = False
    if any(move.ahead for move in moves):
        account.algorithm = (batch.BATCH_TD if is_batch else one_step.TD0).name
        gamma = _check_steps(account, passes)
    else:
        account.algorithm = (batch.BATCH_MC if is_batch else monte_carlo.MC_PREDICTION).name
        gamma = _check_returns(account, longest, run)
    if len(longest) < _FEWEST:
        account.miss("update", f"its longest pass had only {len(longest)} steps")
    elif gamma == 1 and (idle := idle_discount(track.held, ())):
        account.puzzle("update", f"`{idle[0]}` is {idle[1]:g}, and its errors are not discounted")
    return True


def _cells(moves: Pass) -> list[int]:
    return [move.write.cell for move in moves]


def _as_move(write: Write, track: Track) -> Move | None:
    """As if the entry were moved by half its error."""
    own = [term for term in write.terms if term.cells == (write.cell,) and term.weight < 0]
    if len(own) != 1 or any(term.pick or term.obscure for term in write.terms):
        return None
    others = [term for term in write.terms if term is not own[0]]
    halved = [
        Term(t.weight / -own[0].weight / 2, t.value, 0, (), t.cells, t.values) for t in others
    ]
    ahead = tuple(term for term in halved if term.cells)
    rest = tuple(term for term in halved if not term.cells)
    kept = (Term(0.5, write.old, 0, (), own[0].cells, own[0].values),)
    reached = tuple(track.entries[term.cells[0]] for term in ahead)
    return Move(write, track.entries[write.cell], kept, ahead, rest, reached, {}, {}, True)


def _are_applied(passes: Sequence[Pass]) -> bool:
    """From one pass to the next, entries move by one multiple of their sums."""
    applied = []
    for before, after in itertools.pairwise(passes):
        sums: defaultdict[int, float] = defaultdict(float)
        for move in before:
            sums[move.write.cell] += move.write.new
        olds, news = ({m.write.cell: m.write.old for m in each} for each in (before, after))
        rates = [(news[c] - olds[c]) / sums[c] for c in news if abs(sums.get(c, 0)) > 1e-9]
        if rates and any(rates):
            applied.append(rates[0] > 0 and all(is_close(r, rates[0], 1e-4) for r in rates))
    # Passes that were left out lie between some of those that were kept.
    return share(applied) > 0.3


def _check_steps(account: Account, passes: Sequence[Pass]) -> float | None:
    """The state that an error reads is that of the next error, unless it is never left."""
    moves = [move for each in passes for move in each]
    live, gamma = {move.write.cell for move in moves}, max(move.gamma for move in moves)
    odd = [
        move
        for move in moves
        if len(move.ahead) > 1 or (move.ahead and not is_close(move.gamma, gamma))
        if move.weight_ahead or len(move.ahead) > 1
    ] + [move for move in moves if not move.has_right_form]
    stray = [
        move
        for each in passes
        for move, after in itertools.pairwise(each)
        if move.looks_ahead and move.ahead[0].cells[0] in live - {after.write.cell}
    ]
    if odd or stray:
        entry = account.label((odd or stray)[0].write.cell)
        what = "is no TD error" if odd else "reads another state than the one that comes next"
        account.puzzle("update", f"what it sums for entry {entry} {what}")
        return None
    account.findings.inferred["gamma"] = round(gamma, 6)
    account.findings.settle("terminal")
    return gamma


def _check_returns(account: Account, moves: Pass, run: OwnRun) -> float | None:
    found = [each for s in run.streams if s.is_appended for each in _listings(s, moves)]
    targets = {move: move.reward for move in moves}
    if fit := best_fit(fits_of(account.track, found, run, targets), {}):
        account.findings.inferred["gamma"] = fit.gamma
        return fit.gamma
    account.miss("update", "its targets were not seen to be the returns of its episodes")
    return None


def _listings(stream: Stream, moves: Pass) -> Iterator[Listing]:
    """The latest episodes before the pass with a step for each error, and perhaps an end."""
    began = moves[0].write.time
    stop = bisect_left(stream.times, began)
    starts = [index for index in range(stop) if not stream.positions[index]]
    times = [*(stream.times[start] for start in starts), began]
    spans = list(zip(starts, [*starts[1:], stop], itertools.pairwise(times), strict=False))
    for trim in (0, 1):
        episodes, left = [], len(moves)
        for start, end, (early, late) in reversed(spans):
            if left > 0:
                steps = range(start, end - trim)
                episodes.append(
                    Episode(steps, early, late, moves[max(left - len(steps), 0) : left])
                )
                left -= len(steps)
        for keys in stream.symbols if not left else ():
            yield Listing(stream, episodes[::-1], keys, False, keys)
