"""Putting events in order, and cutting them into sessions.

This is done in NumPy, whose sort of plain integers is several times faster than DuckDB's.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tfrec_core.arrays import Array, concatenated_ranges, run_starts, stable_order

HUGE = 2000
"""A session is taken for a bot's once it has this many clicks, and 100 times the median."""
_RETURNED: tuple[str, ...] = ("code", "time", "rating")


@dataclass
class Ordering:
    """How a log's rows become sessions, or users.

    Attributes:
        gap: the minutes without an event that end a session.
        position_leads: whether position decides within a session, and not only where times tie.
        cuts_huge, max_clicks: whether to apply `within_limit`, and its limit.
        huge_clicks: how many that has dropped so far.
    """

    gap: float | None
    position_leads: bool
    cuts_huge: bool
    max_clicks: int | None
    huge_clicks: int = 0

    def apply(self, events: dict[str, Array]) -> tuple[Array, Array, dict[str, Array]]:
        """Each session's key, each kept row's session, and the rows' `code`, `time` and `rating`.

        Columns are taken out of `events` as they are used, to keep the peak of memory low.
        """
        order, lengths = self.arrange(events)
        keys = events.pop("key")[order[np.cumsum(lengths) - lengths]]
        order, owners = self.kept(events, order, lengths)
        ordered = {name: events.pop(name)[order] for name in _RETURNED if name in events}
        if self.position_leads and "time" in ordered:
            ordered["time"] = _never_falling(ordered["time"], owners)
        return keys, owners, ordered

    def arrange(self, events: Mapping[str, Array]) -> tuple[Array, Array]:
        """The order of the rows, and the length of each session, from the oldest to the newest.

        Args:
            events: `key`, and any of `time`, `position` and `number`, in the order of the file.
        """
        deciding = ("position", "time") if self.position_leads else ("time", "position")
        within = [events[name] for name in deciding if name in events]
        keys = events["key"]
        order = stable_order(keys)
        is_start = run_starts(keys[order])
        if not all(_rises(column[order], is_start) for column in within):  # In most files, they do.
            order = stable_order(keys, *within)
        if self.gap is not None:
            is_start[1:] |= np.diff(events["time"][order]) >= self.gap * 60e6

        starts = np.flatnonzero(is_start).astype(order.dtype)
        ages = [np.minimum.reduceat(order, starts)]
        if "number" in events:  # A file with positions may be in any order, so its ids count.
            ages.insert(0, events["number"][order[starts]])
        if "time" in events:
            ages.insert(0, events["time"][order[starts]])
        by_age = stable_order(*ages)
        lengths = np.diff(starts, append=order.dtype.type(len(order)))[by_age]
        return order[concatenated_ranges(starts[by_age], lengths)], lengths

    def kept(
        self, events: Mapping[str, Array], order: Array, lengths: Array
    ) -> tuple[Array, Array]:
        """Those of the arranged rows that are not dropped, and the number of each one's session."""
        owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        if "fate" in events:  # Dropped last, since any event shows that a user is not idle.
            is_kept = events["fate"][order] == 0
            order, owners = order[is_kept], owners[is_kept]
        if self.cuts_huge and not (is_kept := within_limit(owners, self.max_clicks)).all():
            self.huge_clicks += len(owners) - int(is_kept.sum())
            order, owners = order[is_kept], owners[is_kept]
        return order, owners


def within_limit(sessions: Array, limit: int | None) -> Array:
    """Whether each click is among the last `limit` of its session, whose number never falls."""
    is_kept = np.ones(len(sessions), bool)
    if limit is None and np.any(sessions[HUGE:] == sessions[:-HUGE]):
        lengths = np.bincount(sessions)
        limit = max(HUGE, 100 * int(np.median(lengths[lengths > 0])))
    if limit is not None:
        is_kept[:-limit] = sessions[limit:] != sessions[:-limit]
    return is_kept


def _never_falling(times: Array, sessions: Array) -> Array:
    """Each time, or the latest one before it in its session."""
    values, ranks = np.unique(times, return_inverse=True)
    floors = sessions.astype(np.int64) * len(values)
    return np.asarray(values[np.maximum.accumulate(floors + ranks) - floors])


def _rises(values: Array, is_start: Array) -> bool:
    return bool(np.all((values[1:] >= values[:-1]) | is_start[1:]))
