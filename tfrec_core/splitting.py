"""Filtering a log, and holding parts of it out: its newest periods, or some of its users."""

from typing import NamedTuple

import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.examples import Examples, HiddenItems, NextClicks
from tfrec_core.histories import MIN_POSITIVES, Histories
from tfrec_core.sessions import Sessions

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 50_000
"""Enough to measure recall to about 0.2 points. More would only make the training data staler."""
MAX_HELD_OUT_USERS = 10_000
MIN_EXAMPLES = 20


class HeldOut(NamedTuple):
    """A part of a log that a model is scored on, and afterwards learns."""

    examples: Examples
    log: Sessions  # the training part, the parts before this one, and this one
    is_new: Array  # [sessions of log]: those that this part adds or adds to


def split(log: Sessions, parts: int) -> tuple[Sessions, list[HeldOut]]:
    """The part of `log` to train on, and the held-out parts in the order that they are used."""
    return _by_user(log, parts) if isinstance(log, Histories) else _by_time(log, parts)


def drop_rare_items(sessions: Sessions, min_clicks: int) -> Sessions:
    """Only the clicks on items that have at least `min_clicks`."""
    if min_clicks <= 1:
        return sessions
    kept = sessions.select(sessions.item_clicks[sessions.codes] >= min_clicks)
    if len(kept.targets) < MIN_EXAMPLES <= len(sessions.targets):
        raise TfrecError(
            f"Dropping items with fewer than {min_clicks} clicks leaves {len(kept.targets)} of "
            f"{len(sessions.targets):,} examples. Lower --min-item-clicks."
        )
    return kept


def period_starts(sessions: Sessions, periods: int) -> list[int]:
    """The moments at which the newest `periods` periods begin, oldest first.

    Each period holds a tenth of the examples, or `MAX_HELD_OUT` if that is less.
    """
    moments = np.sort(sessions.moment[sessions.targets])
    if len(moments) < MIN_EXAMPLES:
        raise TfrecError(
            f"Only {len(moments)} clicks follow another click of their session, and training "
            f"needs {MIN_EXAMPLES}. Use a longer log, and check that the session column gives "
            "all the clicks of a visit the same id."
        )
    size = min(int(HELD_OUT_SHARE * len(moments)), MAX_HELD_OUT)
    return [int(moments[-size * remaining]) for remaining in range(periods, 0, -1)]


def _by_time(sessions: Sessions, parts: int) -> tuple[Sessions, list[HeldOut]]:
    starts = period_starts(sessions, parts)
    training, *logs = [*map(sessions.before, starts), sessions]
    return training, [
        HeldOut(NextClicks.since(log, start), log, log.last_moments >= start)
        for log, start in zip(logs, starts, strict=True)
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
    size = min(int(HELD_OUT_SHARE * len(users)), MAX_HELD_OUT_USERS)
    part_of = np.zeros(len(histories), int)
    part_of[users[: parts * size]] = 1 + np.arange(parts * size) // size
    return histories.take(np.flatnonzero(part_of == 0)), [
        HeldOut(
            HiddenItems(histories.take(np.flatnonzero(part_of == part))),
            histories.take(np.flatnonzero(part_of <= part)) if part < parts else histories,
            part_of[part_of <= part] == part,
        )
        for part in range(1, parts + 1)
    ]
