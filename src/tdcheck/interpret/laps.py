"""Episodes as the program's own loop runs them, where no call tells of their ends."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import share
from tdcheck.model.own_run import Track

_FEWEST = 5


class Laps(NamedTuple):
    """Indexes into the chain's moves."""

    within: list[int]  # the next move is from the next turn of the same lap
    last: list[int]
    left_early: list[int]  # the last ones, of laps shorter than the longest
    unfinished: list[int]  # of those, the ones after which a turn began and wrote nothing


def read_laps(chain: StepChain, track: Track) -> Laps | None:
    """None unless one loop writes once a turn, and is left sooner or later, as episodes end."""
    writes = [move.write for move in chain.moves]
    if chain.lag != 1 or not track.laps:
        return None
    loop = Counter(track.laps[write.lap].loop for write in writes).most_common(1)[0][0]
    pairs = [
        (i, a, b) for i, (a, b) in enumerate(pairwise(writes)) if track.laps[a.lap].loop == loop
    ]
    if share(a.lap == b.lap and a.turn == b.turn for _, a, b in pairs) > 0.1:
        return None
    # An update that follows the loop belongs to the same episode.
    last = [i for i, a, b in pairs if a.lap != b.lap and track.laps[b.lap].loop == loop]
    lengths = {i: track.laps[writes[i].lap].turns for i in last}
    early = [i for i in last if lengths[i] < max(lengths.values())]
    early = [i for i in early if not track.laps[writes[i].lap].is_exhausted]
    if len(early) < _FEWEST or len({lengths[i] for i in early}) < 2:
        return None
    within = [i for i, a, b in pairs if a.lap == b.lap and b.turn == a.turn + 1]
    if share(_is_one_step(chain, index) for index in within) > 0.9:
        return None
    return Laps(within, last, early, [i for i in early if lengths[i] > writes[i].turn])


def _is_one_step(chain: StepChain, index: int) -> bool:
    """Whether it and the next lead between the same states, as for actions that do the same."""
    moves = chain.moves[index : index + 2]
    steps = {(chain.state(move.entry), chain.states_reached(move)) for move in moves}
    return len(steps) == 1 and chain.links[index] is False  # under coarse bins it may stay put
