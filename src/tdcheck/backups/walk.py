"""Backups in the order of the steps that they learned from, with the world's answers."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tdcheck.backups.vectors import is_near, is_same, is_shifted, ratio
from tdcheck.interpret.moves import share
from tdcheck.interpret.steps import WorldSteps
from tdcheck.model.backups import Backup, Option
from tdcheck.model.own_run import Stream
from tdcheck.replay.trace import Situation


class _Hastened(WorldSteps):
    def _lengths(self, ends: list[int]) -> list[int]:
        """The stream has the true length of each episode, or 0 if that is not known."""
        return [self.stream.positions[end] for end in ends]


@dataclass(frozen=True, eq=False)
class Walk:
    backups: Sequence[Backup]
    streams: Sequence[Stream] = ()
    lag: int = 1  # from a backup to the one for the state that it looked ahead to

    @cached_property
    def is_tabular(self) -> bool:
        return all(len(backup.features) <= 1 for backup in self.backups) and (
            len({each for backup in self.backups for each in backup.features.values()}) <= 1
        )

    @cached_property
    def controls(self) -> bool:
        """Whether the values are those of actions."""
        if share(bool(backup.choice or backup.pick) for backup in self.backups) > 0.02:
            return True
        # The comparison may be out of sight, but a state's value would be of just what came next.
        pairs = [(a, b) for a, b in self._pairs if len(a.ahead) == 1 == len(b.features)]
        is_in_row = [any(o.features == b.features for o in a.options) for a, b in pairs]
        is_played = [a.ahead.keys() == b.features.keys() for a, b in pairs]
        is_plural = len({min(b.row, default=0) for _, b in pairs}) > 2
        return is_plural and share(is_in_row) > 0.6 and share(is_played) < 0.9 * share(is_in_row)

    @cached_property
    def has_rows(self) -> bool:
        rows = {min(backup.row) for backup in self.backups if backup.row}
        return self.controls and (len(rows) != 1 or not self.is_tabular)

    def options(self, backup: Backup) -> Sequence[Option]:
        return backup.options if self.has_rows or backup.pick else ()

    @cached_property
    def played(self) -> list[float | None]:
        """For each backup, its discount if it looked ahead to just what was done next."""
        found = [ratio(a.ahead, b.features) for a, b in self._pairs]
        return found + [None] * (len(self.backups) - len(found))

    @cached_property
    def reached(self) -> list[Option | None]:
        """The option ahead that was then taken."""
        found = [
            next((o for o in self.options(a) if is_same(o.features, b.features)), None)
            for a, b in self._pairs
        ]
        return found + [None] * (len(self.backups) - len(found))

    @property
    def _pairs(self) -> Iterable[tuple[Backup, Backup]]:
        return zip(self.backups, self.backups[self.lag :], strict=False)

    @cached_property
    def links(self) -> list[bool | None]:
        """Whether each leads on. None where it looked at nothing ahead, or is among the last."""
        last = len(self.backups) - self.lag
        return [
            bool(self.played[t] or self.reached[t]) if backup.ahead and t < last else None
            for t, backup in enumerate(self.backups)
        ]

    @cached_property
    def arrivals(self) -> list[bool]:
        """Whether each leads on, if only by the weights of another action of the state reached."""
        pairs = zip(self._pairs, self.links, strict=False)
        return [bool(link) or is_shifted(a.ahead, b.features) for (a, b), link in pairs]

    @cached_property
    def strength(self) -> float:
        """The share that lead on. With no mask, short episodes make many that rightly do not."""
        links = {t: link for t, link in enumerate(self.links) if link is not None}
        over: Container[int] = self.ends
        if self.streams and not (over and self.world) and 0.1 < share(links.values()) < 0.97:
            learned = {cell for backup in self.backups for cell in backup.row or backup.features}
            over = {t for t in links if t in over or learned.isdisjoint(self.backups[t].ahead)}
        return share(link for t, link in links.items() if t not in over)

    @cached_property
    def inner(self) -> list[int]:
        """The steps that lead on within an episode."""
        return [t for t, link in enumerate(self.links) if link and t not in self.ends]

    @cached_property
    def world(self) -> WorldSteps | None:
        found = [s for stream in self.streams if (s := self._aligned(stream))]
        return max(found, key=_rank, default=None)

    @cached_property
    def ends(self) -> dict[int, Situation]:
        """Where the world said that an episode was over, or else the program's loop did."""
        world = self.world
        if world is None or not world.flags:
            return dict.fromkeys(self._signalled(), "terminal")
        endings = world.endings
        return {t: endings[i] for t, i in enumerate(world.answers) if i in endings}

    @cached_property
    def laps(self) -> dict[int, int]:
        """The length of each run of the innermost loop that spans backups, by its last."""
        backups, found = self.backups, dict[int, int]()
        for site in {site for backup in backups[:50] for site in backup.laps}:
            within = [(t, b.laps[site]) for t, b in enumerate(backups) if site in b.laps]
            starts = [0, *(t for (_, one), (t, other) in pairwise(within) if one != other)]
            if len(found) < len(starts) - 1 < 0.9 * len(within) and len(within) > len(backups) / 2:
                found = {b - 1: b - a for a, b in pairwise(starts)}
        return found

    def _signalled(self) -> Iterator[int]:
        """The last steps of a loop, with a reward or in a state after which it never goes on."""
        backups, lengths = self.backups, self.laps
        learned = {c for b in backups for c in (self.has_rows and b.row) or b.features}
        signs: defaultdict[object, list[int]] = defaultdict(list)
        for t, backup in enumerate(backups[:-1] if lengths and self.lag == 1 else ()):
            if self.is_tabular and backup.ahead and learned.isdisjoint(backup.ahead):
                if _is_prize(backup, backups[0]):
                    continue
                signs[
                    frozenset(next((o.features for o in self.options(backup)), backup.ahead))
                ].append(t)
            signs[round(backup.reward, 6)].append(t)
        for steps in signs.values():
            # What always comes at the same turn of its loop belongs to a time limit.
            if (
                len(steps) > 2
                and lengths.keys() >= {*steps}
                and len({*map(lengths.get, steps)}) > 1
            ):
                yield from steps

    def is_paid(self, t: int) -> bool:
        """Whether all that is not from the weights is the world's reward for this step."""
        world = self.world
        if world is None or world.rewards is None or t >= len(world.answers):
            return self.backups[t].is_heard
        return is_near(self.backups[t].reward, world.rewards[world.answers[t]])

    def _aligned(self, stream: Stream) -> WorldSteps | None:
        """One backup follows each answer, but perhaps none the last of an episode."""
        answers = [bisect_right(stream.times, backup.time) - 1 for backup in self.backups]
        if answers[-1] == len(stream.times) - 1:  # the stream may have been cut short
            answers = answers[: answers.index(answers[-1]) + 1]
        if len(answers) < 8 or answers[0] < 0 or len(set(answers)) < len(answers):
            return None
        flags = [c for c in stream.flags if self._ends_episodes(answers, stream.numbers[c])]
        if len(stream.numbers) == 5 and stream.flags[:2] == [2, 3]:
            flags = [2, 3]
        elif len(stream.numbers) == 4 and stream.flags == [2]:  # coarse features may link its ends
            flags = [2] * (share(map(bool, stream.numbers[2])) < 0.9)
        over = {i for c in flags for i, is_set in enumerate(stream.numbers[c]) if is_set}
        if any(b > a + 1 and b - 1 not in over for a, b in pairwise(answers)):
            return None
        columns = [c for i, c in enumerate(stream.numbers) if i not in stream.flags]
        rewards = max(columns, key=lambda column: self._paid(answers, column), default=None)
        if rewards is not None and self._paid(answers, rewards) < 0.5:
            rewards = None
        if rewards is None and not (over or len(flags) > 1):
            return None
        return (_Hastened if any(stream.positions) else WorldSteps)(
            stream, answers, rewards, flags, 0
        )

    def _paid(self, answers: Sequence[int], column: Sequence[float]) -> float:
        pairs = zip(self.backups, answers, strict=False)
        return share(is_near(backup.reward, column[i]) for backup, i in pairs)

    def _ends_episodes(self, answers: Sequence[int], flag: Sequence[float]) -> bool:
        links = [link for link, i in zip(self.links, answers, strict=False) if flag[i]]
        return share(map(bool, flag)) < 0.9 and share(map(bool, links)) < 0.5


def _is_prize(backup: Backup, first: Backup) -> bool:
    """Whether the author gave the state ahead a value of its own, in place of a last reward."""
    value = backup.value_ahead / (sum(backup.ahead.values()) or 1.0)
    return is_near(value, round(value, 2)) and not is_near(value, first.value)


def _rank(steps: WorldSteps) -> tuple[bool, int, int]:
    """Among equals, the outermost call, which is the one that the learner hears."""
    return steps.rewards is not None, len(steps.flags), steps.stream.times[0]
