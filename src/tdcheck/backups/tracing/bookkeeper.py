"""Keeps the backups of one holding, and joins the stores that make up one of them."""

from __future__ import annotations

import linecache
import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from tdcheck.backups.signs import held_lambda
from tdcheck.backups.tracing.expressions import EXPONENTIAL, Expression, Holding, depends
from tdcheck.backups.tracing.forms import add_to
from tdcheck.backups.tracing.homes import Entries
from tdcheck.backups.tracing.reading import ErrorReader, find_error
from tdcheck.backups.tracing.surroundings import Surroundings
from tdcheck.model.backups import Backup, Ledger
from tdcheck.model.own_run import Place
from tdcheck.observe.journal import new_log
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import FLOATS
from tdcheck.observe.numbering import Symbols

_UNUSED_SUMS = 200
_STORES_A_BACKUP = 80  # what a loop over a whole table costs of the patience
_NUMBERS_A_UNIT, _MOST_UNITS = 60, 20  # what a backup costs of the quota grows with its size


class Bookkeeper:
    def __init__(self, weights: Holding, quota: int, around: Surroundings, patience: int) -> None:
        """`patience` is how many backups it keeps while it is idle."""
        self._patience = patience
        self.is_a_log = False  # only sums were added to, and nothing was chosen by them
        self.weights, self._room, self._around = weights, quota, around
        self._log = new_log(quota) if quota else None
        self.is_idle = True  # it moves one entry a step, as with λ = 0 or no planning
        self.is_a_repeat = False  # of idle runs; while it is idle too, its loop may be left
        self.sites: list[int] = []
        self.backups: list[Backup] = []
        self.is_wide = self.is_misread = self.moves_blindly = self.can_end = self.truncates = False
        self.error: Expression | None = None  # of the last backup
        self._sign, self._size = 1.0, 0.0  # of that error, as it was last worked out
        self._stale: Holding | None = None
        self._written: set[int] = set()
        self._is_closed = not quota
        named = held_lambda(self._log.held) if self._log else None
        self._has_no_lambda = named is not None and not named[1]
        held = self._log.held if self._log else {}
        self._may_lack_lambda = any(name[0] in "lλ" and not held[name] for name in held)
        self._stores = self._breaks = 0
        self._axis = weights.axis
        self._since = -1  # its last backup, by the clock of its surroundings
        # The innermost ones, at the present store and at the last backup's first.
        self.lap = self._first_lap = Lap(-1, can_end_early=False)

    @property
    def is_full(self) -> bool:
        return self._is_closed

    def reads(self, holding: Holding) -> bool:
        return depends(self.error, holding)

    def shares_error(self, change: Expression) -> bool:
        found, own = find_error(change, self.weights), self.error
        return bool(found and own and np.all(own.value) and np.all(found[0].value == own.value))

    def add(self, old: Entries, change: Expression, sign: float, site: int, time: int) -> None:
        """For `old + sign·change`, before it is stored."""
        if self._stale and depends(change, self._stale):
            return
        found, cells = find_error(change, self.weights), old.cells()
        moved = sign * change.value
        if not (is_array := isinstance(cells, np.ndarray) and cells.size > 1):
            cells = cells.item() if isinstance(cells, np.ndarray) else cells
        self.is_wide |= is_array or (found is not None and found[0] is self.error)
        if found and (found[0] is self.error or self._begin(found[0], cells, site, time)):
            last, factor = self.backups[-1], found[1] * sign * self._sign
            if self.error is found[0]:
                add_to(last.direction, cells, factor)
                moved = _beyond(moved, factor * self._size, old.value)
                if self._size != last.error and np.any(factor):
                    last = self.backups[-1] = replace(last, is_recomputed=True)
            add_to(last.remainder, cells, moved)
        elif not self._is_closed:
            self._add_obscure(old, change, moved, site, time)
        if not is_array:
            if found and found[0] is self.error and cells in self._written:
                self.backups[-1] = replace(self.backups[-1], repeats=True)
            self._written.add(cells)
            self._stores += 1

    def add_blend(self, entry: Entries, new: Expression, site: int, time: int) -> None:
        cell = int(entry.cells())
        found = self._reader().of_blend(new, cell)
        if found and self._open(found[0], site, time):
            self.backups[-1].direction[cell] = found[1]
            self._written.add(cell)
        self.is_misread |= not found and site in self.sites

    def start_anew(self, stale: Holding | None = None) -> None:
        """Its weights have turned out to be more than was thought. `stale` was read before that."""
        self._stale = stale
        self.backups, self.error, self._breaks = [], None, 0

    def add_total(self, entry: Entries, reward: float, site: int, time: int) -> None:
        if self.backups and not self.backups[-1].is_total:
            return
        cell = {int(entry.cells()): 1.0}
        total = Backup(time=0, place=0, features=cell, direction=cell, row=entry.row())
        if self._open(replace(total, reward=float(reward), is_total=True), site, time):
            is_unused = self.is_a_log or len(self.backups) == 1
            self.is_a_log = is_unused and len(self.backups[-1].choice) != len(total.row)
            self._is_closed = self.is_a_log and len(self.backups) > _UNUSED_SUMS

    def _reader(self) -> ErrorReader:
        return ErrorReader(self.weights, islice(self._around.choices(self.weights, self._since), 3))

    def _begin(self, error: Expression, cells: Any, site: int, time: int) -> bool:
        """Whether the last backup is now the one that this store belongs to."""
        if (found := self._reader().of_error(error)) is None:
            return False
        backup, sign = found
        last = self.backups[-1] if self.backups else None
        if last and last.features.keys() == backup.features.keys():
            # A loop over the weights may work out the same error again for each, or for a bias.
            is_apart = self.sites[last.place] != site and len(last.features) > 1
            if isinstance(cells, np.ndarray):
                is_new_cell = is_apart and bool(self._written)
            else:
                is_near = is_apart or last.time == time or self.sites[last.place] == site
                is_new_cell = is_near and self._is_due(last, cells)
            is_alike = last.ahead == backup.ahead or bool(last.pick and backup.pick)
            is_again = not (is_apart or isinstance(cells, np.ndarray)) and self.error is not None
            is_again &= (last.reward, last.features) == (backup.reward, backup.features)
            if is_new_cell and is_alike and (is_again or last.error == backup.error):
                self.error, self._size = error, backup.error
                return True
        if last and last.time == time and self._is_correction(last, backup, site):
            self.error = None
            return True
        if not self._open(backup, site, time):
            return False
        self.error, self._sign, self._size = error, sign, backup.error
        return True

    def _is_due(self, last: Backup, cell: int) -> bool:
        """Whether the last error has yet to reach it. Hashed tiles may hold one weight twice."""
        lap, is_doubled = self.lap, last.features.get(cell, 0) > 1
        is_over_tiles = lap.length == sum(last.features.values()) and lap is self._first_lap
        return cell not in self._written or (is_doubled and is_over_tiles)

    def _is_correction(self, last: Backup, backup: Backup, site: int) -> bool:
        """A second statement for the V − V_old of true online methods."""
        is_elsewhere = self.sites[last.place] != site
        is_of_one_state = last.features.keys() in (backup.features.keys(), backup.ahead.keys())
        return is_elsewhere and is_of_one_state and self.is_wide and not backup.reward

    def _add_obscure(self, old: Entries, change: Expression, moved: Any, *when: int) -> None:
        cells = old.cells()
        is_open = bool(self.backups) and self.backups[-1].is_obscure
        # Another statement may go over an entry again, with no new reward in between.
        is_sequel = is_open and self.sites[self.backups[-1].place] != when[0]
        is_sequel = is_sequel and not self._around.heard(self._since)
        is_open = is_open and (is_sequel or self._written.isdisjoint(np.ravel(cells).tolist()))
        if not is_open:
            is_softmax = EXPONENTIAL in change.sources
            backup = Backup(time=0, place=0, is_obscure=True, is_softmax=is_softmax, row=old.row())
            heard = self._around.heard(self._since)
            likely = (number for number, is_own in heard if is_own or type(number) in FLOATS)
            backup = replace(backup, reward=float(next(likely, heard[0][0] if heard else 0)))
            if not self._open(backup, *when):
                return
        self._written.update(np.ravel(cells).tolist())
        add_to(self.backups[-1].remainder, cells, moved)

    def _open(self, backup: Backup, site: int, time: int) -> bool:
        self.error, self._written, self._first_lap = None, set(), self.lap
        if self._axis != self.weights.axis:  # the rows so far ran across states
            self._axis = self.weights.axis
            self.start_anew(self._stale)
        if self.backups and self.backups[-1].is_total and not backup.is_total:
            self.backups, self.is_a_log = [], False
        if self.backups:
            last = self.backups[-1]
            size = len(last.direction) + len(last.features) * (2 + len(last.options))
            self._room -= (1 if len(last.direction) == 1 else 3) + min(
                size // _NUMBERS_A_UNIT, _MOST_UNITS
            )
            is_single = len(last.features) == 1 or self._has_no_lambda or self._may_lack_lambda
            self.is_idle &= is_single and last.direction.keys() <= last.features.keys()
            self.is_idle &= self.is_wide or self._follows(last, backup)
        # A table's planning may wait for the end of a long episode.
        patience = self._patience * (0 if self._has_no_lambda else 1 if self.is_wide else 3)
        is_spent = len(self.backups) + self._stores * self.is_wide // _STORES_A_BACKUP >= patience
        self._is_closed = self._room <= 0 or (self.is_idle and is_spent and len(self.backups) > 20)
        if self._is_closed:
            return False
        if site not in self.sites:
            self.sites.append(site)
        around, since, self._since = self._around, self._since, self._around.now()
        heard, weights = [each for each, _ in around.heard(since)], backup.reward_weights
        paid = (math.isclose(backup.reward, each, rel_tol=1e-6) for each in heard)
        if len(weights) == 1 and not backup.ahead:
            scaled = (math.isclose(backup.reward, weights[0] * each) for each in heard)
            backup = replace(backup, is_scaled=any(scaled))
        where = {"time": time, "place": self.sites.index(site), "loop": self.lap.site}
        choice = around.choice(self.weights, since)
        where["serial"] = self._since
        backup = replace(backup, is_heard=any(paid), choice=choice, laps=around.laps(), **where)
        self.backups.append(backup)
        return True

    def _follows(self, last: Backup, backup: Backup) -> bool:
        """Whether nearly all its updates so far are as those of a tabular method."""
        reached = {cell for option in last.options for cell in option.features}
        if last.ahead:
            self._breaks += reached.isdisjoint(backup.features)
        else:  # Monte Carlo goes from row to row, and a bandit does not
            self._breaks += not last.row or last.row.keys() == backup.row.keys()
        return self._breaks <= 3 + len(self.backups) / 5

    def ledger(self, places: Sequence[Place], is_finished: bool, symbols: Symbols) -> Ledger:
        assert self._log is not None
        callers = [
            Place(file, line, linecache.getline(file, line).strip(), _plain(function))
            for file, line, function in self._log.callers
        ]
        vectors = (v for b in self.backups for v in (b.features, *(o.features for o in b.options)))
        cells = set() if self.is_wide else {cell for vector in vectors for cell in vector}
        return Ledger(
            states={cell: symbols.of(self.weights.key(cell)[:-1]) for cell in cells},
            places=[places[site] for site in self.sites],
            callers=callers,
            held=self._log.held,
            backups=self.backups
            if self._is_closed or is_finished
            else self.backups[:-1],  # it may be half done
            is_wide=self.is_wide,
            is_misread=self.is_misread,
            moves_blindly=self.moves_blindly,
            can_end=self.can_end,
            truncates=self.truncates,
        )


def _plain(function: str) -> str:
    return "" if function == "<module>" else function.replace(".<locals>", "")


def _beyond(moved: Any, explained: Any, old: Any) -> Any:
    """What is left of a change, rounding apart."""
    rest = moved - explained
    return rest * (abs(rest) > 1e-5 * abs(explained) + 1e-6 * abs(old) + 1e-12)
