"""Filtering a log, and holding parts of it out: its newest periods, or some of its users."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.examples import Examples, HiddenItems, NextClicks, affordable
from tfrec_core.histories import MIN_POSITIVES, Histories
from tfrec_core.sessions import Sessions

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 50_000
"""Enough to measure recall to about 0.2 points. More would only make the training data staler."""
MAX_HELD_OUT_USERS = 10_000
MAX_HELD_OUT_NEW = 10_000
MIN_EXAMPLES = 20


@dataclass(frozen=True)
class HeldOut:
    """A part of a log that a model is scored on, and afterwards learns."""

    examples: Examples
    so_far: Callable[[], tuple[Sessions, Array]]
    """Makes the log up to and with this part, and marks the sessions that the part adds to."""


def split(log: Sessions, parts: int) -> tuple[Sessions, list[HeldOut]]:
    """The part of `log` to train on, and the held-out parts in the order that they are used."""
    return _by_user(log, parts) if isinstance(log, Histories) else _by_time(log, parts)


def drop_rare_items(sessions: Sessions, min_clicks: int) -> Sessions:
    """Only the clicks on items that have at least `min_clicks`."""
    if min_clicks <= 1:
        return sessions
    kept = sessions.only_items(sessions.item_clicks >= min_clicks)
    before, after = (len(log.codes) - len(log) for log in (sessions, kept))
    if after < MIN_EXAMPLES <= before:
        raise TfrecError(
            f"Dropping items with fewer than {min_clicks} clicks leaves {after} of "
            f"{before:,} examples. Lower --min-item-clicks."
        )
    return kept


def period_starts(sessions: Sessions, periods: int) -> list[int]:
    """The moments at which the newest `periods` periods begin, oldest first.

    Each period holds a tenth of the examples, or `MAX_HELD_OUT` if that is less.
    """
    examples = len(sessions.codes) - len(sessions)
    if examples < MIN_EXAMPLES:
        raise TfrecError(
            f"Only {examples} clicks follow another click of their session, and training needs "
            f"{MIN_EXAMPLES}. Use a longer log. Check that the session column gives all the clicks "
            "of a visit the same id, and that --session-gap and --event-type leave enough."
        )
    size = min(int(HELD_OUT_SHARE * examples), affordable(MAX_HELD_OUT, len(sessions.ids)))
    moments = np.delete(sessions.moment, sessions.starts)
    moments.sort()
    return [int(moments[-size * remaining]) for remaining in range(periods, 0, -1)]


def hold_out_new(log: Sessions, is_new: Array) -> tuple[Examples, Array]:
    """Examples whose answers are all among the events that `is_new` marks; and what to withhold."""
    if not is_new.any():
        raise TfrecError("The run has already learned every event of this log. Give a newer one.")
    if isinstance(log, Histories):
        users = log.testable[log.touched_by(is_new)[log.testable]]
        size = _new_held_out(len(users), f"users have a new positive, and {MIN_POSITIVES} in all")
        users = np.sort(np.random.default_rng(0).permutation(users)[:size])
        is_chosen = np.repeat(np.isin(np.arange(len(log)), users), log.lengths)
        return HiddenItems(log.take(users), is_new[is_chosen]), is_new & is_chosen
    moments = np.sort(log.moment[log.targets[is_new[log.targets]]])
    size = _new_held_out(len(moments), "new clicks follow another click of their session")
    is_held_out = is_new & (log.moment >= moments[-size])
    is_active = np.repeat(log.touched_by(is_held_out), log.lengths)
    active = log.select(is_active)
    return NextClicks(active, active.targets[is_held_out[is_active][active.targets]]), is_held_out


def _new_held_out(count: int, meaning: str) -> int:
    """A tenth; but of a few, up to half, since a model is not published on less."""
    if count < MIN_EXAMPLES:
        raise TfrecError(
            f"Only {count} {meaning}, and retraining needs {MIN_EXAMPLES}. Wait for more events."
        )
    return min(max(int(HELD_OUT_SHARE * count), min(count // 2, 200)), MAX_HELD_OUT_NEW)


def _by_time(sessions: Sessions, parts: int) -> tuple[Sessions, list[HeldOut]]:
    def so_far(start: int, end: int) -> tuple[Sessions, Array]:
        log = sessions.before(end)
        return log, log.last_moments >= start

    bounds = [*period_starts(sessions, parts), int(sessions.moment.max()) + 1]
    newest = sessions.take(np.flatnonzero(sessions.last_moments >= bounds[0]))
    return sessions.before(bounds[0]), [
        HeldOut(NextClicks.since(newest.before(end), start), partial(so_far, start, end))
        for start, end in itertools.pairwise(bounds)
    ]


def _by_user(histories: Histories, parts: int) -> tuple[Sessions, list[HeldOut]]:
    """Each part holds a tenth of the testable users, or `MAX_HELD_OUT_USERS` if that is less."""
    users = np.random.default_rng(0).permutation(histories.testable)
    if len(users) < MIN_EXAMPLES:
        raise TfrecError(
            f"Only {len(users)} of {len(histories):,} users have {MIN_POSITIVES} or more "
            f"positives, and training needs {MIN_EXAMPLES}. Use a longer log, and check the user "
            "column, --min-rating and --min-item-clicks."
        )
    size = min(int(HELD_OUT_SHARE * len(users)), affordable(MAX_HELD_OUT_USERS, len(histories.ids)))
    part_of = np.zeros(len(histories), int)
    part_of[users[: parts * size]] = 1 + np.arange(parts * size) // size

    def so_far(part: int) -> tuple[Sessions, Array]:
        return histories.take(np.flatnonzero(part_of <= part)), part_of[part_of <= part] == part

    return histories.take(np.flatnonzero(part_of == 0)), [
        HeldOut(HiddenItems(histories.take(np.flatnonzero(part_of == part))), partial(so_far, part))
        for part in range(1, parts + 1)
    ]
