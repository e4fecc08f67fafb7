"""A click log as flat arrays, which is how splitting, training and evaluation want it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from tfrec_core.arrays import Array, concatenated_ranges, run_starts, stable_order
from tfrec_core.reading import Log, Source, read_log
from tfrec_core.shelf import Shelf


@dataclass(frozen=True, eq=False)
class Sessions:
    """Clicks, with each session's together and in order.

    Attributes:
        ids: the distinct item ids.
        codes: `[clicks]`, each click's item, as a place in `ids`.
        session: `[clicks]`, each click's session, as a number that never falls.
        moment: `[clicks]`, each click's rank in the time of the whole log. Clicks at the same
            time, and those of a log without times, are ranked in the order of their sessions.
        clock: if the log has times, the second since 1970 of each moment.
        keys: a 64-bit stand-in for the id of each number in `session`.
        shelf: the older sessions of a large log, which wait on disk. The arrays above, `len` and
            every place leave them out. `item_clicks`, `counts` and `parts` take them in.
    """

    task: ClassVar[str] = "sessions"

    ids: Array
    codes: Array
    session: Array
    moment: Array
    clock: Array | None
    keys: Array
    shelf: Shelf | None = None

    @classmethod
    def read(cls, log: Source | Sessions) -> Sessions:
        """The sessions of anything that `read_interactions` reads."""
        if isinstance(log, Sessions):
            return log
        return Sessions.of(read_log(log, "sessions"))

    @classmethod
    def of(cls, log: Log) -> Self:
        """The sessions of a log that has been read."""
        moment, clock = moments(log.times, len(log.codes), per_second=10**6)
        return cls(log.ids, log.codes, log.owners, moment, clock, log.keys, log.shelf)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def starts(self) -> Array:
        """`[sessions]`: the place of each session's first click."""
        return np.flatnonzero(run_starts(self.session)).astype(np.int32)

    @cached_property
    def lengths(self) -> Array:
        """`[sessions]`: the number of clicks in each session."""
        return np.diff(self.starts, append=np.int32(len(self.codes)))

    @cached_property
    def last_moments(self) -> Array:
        """`[sessions]`: the moment of each session's last click."""
        return np.asarray(self.moment[self.starts + self.lengths - 1])

    @cached_property
    def targets(self) -> Array:
        """The places of the clicks that can be predicted: all but the first of each session."""
        return concatenated_ranges(self.starts + 1, self.lengths - 1)

    @cached_property
    def testable(self) -> Array:
        """The sessions that have something to predict."""
        return np.flatnonzero(self.lengths > 1)

    @cached_property
    def item_clicks(self) -> Array:
        """`[ids]`: the number of clicks on each item."""
        clicks = np.bincount(self.codes, minlength=len(self.ids))
        return clicks if self.shelf is None else clicks + self.shelf.item_clicks

    @property
    def total(self) -> int:
        """The number of sessions, with any on the shelf."""
        return len(self) + (self.shelf.sessions if self.shelf else 0)

    @property
    def part_count(self) -> int:
        return 1 if self.shelf is None else len(self.shelf)

    def part(self, number: int) -> Sessions:
        """One of `part_count` random samples that fit in memory, and together are the whole log."""
        if self.shelf is None:
            return self
        return self.shelf.beside(number, self.take(np.arange(number, len(self), self.part_count)))

    def parts(self) -> Iterator[Sessions]:
        """Each `part` in turn."""
        return map(self.part, range(self.part_count))

    def pairs(self) -> Array:
        """`[clicks]`: a number that is the same only for clicks on one item in one session."""
        return np.asarray(self.session.astype(np.int64) * len(self.ids) + self.codes)

    def places(self, sessions: Array) -> Array:
        """The places of the clicks of these sessions."""
        return concatenated_ranges(self.starts[sessions], self.lengths[sessions])

    def touched_by(self, clicks: Array) -> Array:
        """`[sessions]`: whether each has any of the clicks that a mask picks."""
        return np.asarray(np.logical_or.reduceat(clicks, self.starts))

    @property
    def are_baskets(self) -> bool:
        """Whether most clicks come in the same second as the one before, as an order's lines do."""
        if self.clock is None:
            return False
        sample = self.targets[:: len(self.targets) // 100_000 + 1]
        now, before = (self.clock[self.moment[sample - back]] for back in (0, 1))
        return bool(np.sum(now == before) > len(now) / 2)

    def select(self, clicks: Array) -> Self:
        """Only the clicks that a mask, or an array of places, picks."""
        return replace(
            self, codes=self.codes[clicks], session=self.session[clicks], moment=self.moment[clicks]
        )

    def only_items(self, is_kept: Array) -> Self:
        """Only the clicks on the items that a mask over `ids` picks."""
        shelf = self.shelf and self.shelf.only_items(is_kept)
        return replace(self.select(is_kept[self.codes]), shelf=shelf)

    def before(self, moment: int) -> Self:
        """The log as it stood just before `moment`."""
        return self.select(self.moment < moment)

    def newest(self, clicks: int) -> Self:
        """Only so many of the newest clicks, and any that tie with the oldest of them."""
        if len(self.codes) <= clicks:
            return self
        return self.select(self.moment >= np.partition(self.moment, -clicks)[-clicks])

    def take(self, sessions: Array) -> Self:
        """These sessions, in this order. A session may be named more than once."""
        taken, lengths = self.select(self.places(sessions)), self.lengths[sessions]
        numbers = np.repeat(np.arange(len(sessions), dtype=np.int32), lengths)
        keys = self.keys[self.session[self.starts[sessions]]]
        return replace(taken, session=numbers, keys=keys, shelf=None)

    def counts(self) -> dict[str, int]:
        """The size of the log, as `metrics.json` gives it."""
        events = int(self.item_clicks.sum())
        too_short = int(np.sum(self.lengths == 1)) + (self.shelf.too_short if self.shelf else 0)
        return {
            "events": events,
            "sessions": self.total,
            "items": int(np.count_nonzero(self.item_clicks)),
            "examples": events - self.total,
            "sessions_too_short": too_short,
        }


def moments(times: Array | None, clicks: int, per_second: int) -> tuple[Array, Array | None]:
    """The `moment` and `clock` of clicks at these times."""
    places = np.arange(clicks, dtype=np.int32)
    if times is None:
        return places, None
    # To the millisecond, a large log sorts in one pass. A session's own clicks stay in order.
    unit = min(per_second, 1000)
    clock = times // (per_second // unit)
    by_time, moment = stable_order(clock), np.empty_like(places)
    moment[by_time] = places
    clock //= unit
    clock = clock.astype(np.uint32)[by_time]  # That holds the years from 1970 to 2106.
    return moment, clock
