"""A state may be shifted or binned on its way to the table, but always to the same entry."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from tdcheck.interpret.listing import FEWEST_EPISODES, Column, Episode, Key, Listing
from tdcheck.interpret.moves import share

_FEWEST_REPEATS = 20  # of listed states, to show which entry each stands for
_MOST_PARTS = 24
Order = Callable[[list[Key], int], list[Key] | None]  # of an episode's items, in that many writes


def translations(plain: Sequence[Listing], columns: Sequence[Column]) -> list[Listing]:
    """`plain` are the ways to key one list, and `columns` all that is known of its items."""
    parts = list(_parts(plain[0].episodes, columns))
    found = [_by_order(listing, order) for listing in plain for order in _ORDERS]
    found += [_by_parts(plain[0], parts, lambda step: True)]
    # Blackjack's values are often kept in two tables, by whether there is an ace.
    for _, values in parts if any(len(e.moves) < len(e.steps) for e in plain[0].episodes) else ():
        if len(kinds := set(values.values())) == 2:
            found += [
                _by_parts(plain[0], parts, lambda step, v=values, k=kind: v[step] == k)  # type: ignore[misc]
                for kind in kinds
            ]
    found += [_by_order(listing, _tail) for listing in plain]
    distinct = {(len(e.episodes), e.episodes[0].steps, *e.keys): e for e in reversed(found) if e}
    return [*reversed(distinct.values()), *_in_step(plain[0])]


def _sifted(sifted: int, order: int) -> Order:
    """Repeats are `sifted` out from the start or from the end, and the rest written in `order`."""

    def ordered(items: list[Key], count: int) -> list[Key] | None:
        listed = items[::sifted] if len(items) == count else list(dict.fromkeys(items[::sifted]))
        return listed[::order] if len(listed) == count else None

    return ordered


def _tail(items: list[Key], count: int) -> list[Key] | None:
    """Importance sampling goes backwards, and may stop."""
    return items[::-1][:count] if count <= len(items) else None


_ORDERS = (_sifted(1, 1), _sifted(1, -1), _sifted(-1, 1))


def _by_order(listing: Listing, order: Order) -> Listing | None:
    entries: dict[Key, Key] = {}
    repeats = 0
    for episode in listing.episodes:
        items = order([listing.keys[step] for step in episode.steps], len(episode.moves))
        for item, move in zip(items or (), episode.moves, strict=False):
            repeats += item in entries
            if entries.setdefault(item, move.entry.key) != move.entry.key:
                return None
    if repeats < _FEWEST_REPEATS:
        return None
    keys = [entries.get(key, ()) for key in listing.keys]
    if order is not _tail:
        return _while_known(listing._replace(keys=keys), lambda step: bool(keys[step]))
    # An item that was never written must not pass for one that has no entry.
    return listing._replace(keys=[key or (-1,) for key in keys])


def _while_known(listing: Listing, is_known: Callable[[int], bool]) -> Listing | None:
    known = list(itertools.takewhile(lambda each: all(map(is_known, each.steps)), listing.episodes))
    is_enough = len(known) >= min(FEWEST_EPISODES, len(listing.episodes))
    return listing._replace(episodes=known) if is_enough else None


def _parts(
    episodes: Sequence[Episode], columns: Sequence[Column]
) -> Iterator[tuple[int, dict[int, int]]]:
    """Each single symbol of the items, by step, with the index of its column."""
    steps = [step for episode in episodes for step in episode.steps]
    for index, column in enumerate(columns):
        width = min((len(column[step]) for step in steps), default=0)
        for place in range(width if width <= _MOST_PARTS else 0):
            values = {step: column[step][place] for step in steps}
            if len(set(values.values())) <= len(steps) - _FEWEST_REPEATS:
                yield index, values


def _by_parts(
    listing: Listing, parts: Sequence[tuple[int, dict[int, int]]], is_kept: Callable[[int], bool]
) -> Listing | None:
    """Each part of a key follows one part of the item, in whatever order they were written."""
    episodes = [e._replace(steps=[*filter(is_kept, e.steps)]) for e in listing.episodes]  # type: ignore[arg-type]
    widths = {len(move.entry.key) for episode in episodes for move in episode.moves}
    if len(widths) != 1 or any(bool(e.steps) != bool(e.moves) for e in episodes):
        return None
    sources: list[tuple[int, dict[int, int]]] = []
    for place in range(widths.pop()):
        images = [(column, _image(episodes, values, place)) for column, values in parts]
        sources.append(max(images, key=lambda each: len(set(each[1].values())), default=(0, {})))
    known = set.intersection(*(set(image) for _, image in sources))
    keys = [
        tuple(image[step] for _, image in sources) if step in known else ()
        for step in range(len(listing.keys))
    ]
    per_action = len({column for column, _ in sources}) > 1
    states = [key[: len(key) - per_action] for key in keys]
    keyed = listing._replace(keys=keys, per_action=per_action, states=states)
    return _while_known(keyed, lambda step: step in known or not is_kept(step)) if known else None


def _image(episodes: Sequence[Episode], values: dict[int, int], place: int) -> dict[int, int]:
    """For each step, the symbol at `place` that was written whenever its value was listed."""
    possible: dict[int, set[int]] = {}
    for episode in episodes:
        written = {move.entry.key[place] for move in episode.moves}
        listed = {values[step] for step in episode.steps}
        if len(listed) != len(written):
            return {}
        for value in listed:
            possible[value] = possible.get(value, written) & written
    taken = {symbol for symbols in possible.values() if len(symbols) == 1 for symbol in symbols}
    left = {value: each if len(each) < 2 else each - taken for value, each in possible.items()}
    if not all(left.values()):
        return {}
    sure = {value: min(each) for value, each in left.items() if len(each) == 1}
    return {s: sure[values[s]] for each in episodes for s in each.steps if values[s] in sure}


def _in_step(listing: Listing) -> Iterator[Listing]:
    """For states that are objects: a write for each step, nearly always to another entry."""
    stream, episodes = listing.stream, listing.episodes
    if any(len(episode.moves) != len(episode.steps) for episode in episodes):
        return
    keys: list[Key] = [()] * len(stream.times)
    for episode in episodes:
        keys[episode.steps.start : episode.steps.stop] = [m.entry.key for m in episode.moves]
    items = [*zip(*stream.symbols, strict=True)]
    is_opaque = len(set(items)) > 0.9 * len(items)
    is_moving = share(keys[i] != keys[i - 1] for each in episodes for i in each.steps[1:]) > 0.85
    if is_opaque and is_moving:
        yield Listing(stream, episodes, keys, None)
