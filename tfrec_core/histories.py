"""What each user liked, in the flat arrays that hold sessions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from tfrec_core.arrays import Array, is_first
from tfrec_core.errors import TfrecError
from tfrec_core.reading import Log, ReadOptions, Source, read_log
from tfrec_core.sessions import Sessions

if TYPE_CHECKING:
    from tfrec_core.config import Config

MIN_RATING = 4.0
MIN_POSITIVES = 5
"""A user with fewer is learned from but never tested, since a fifth of them is less than one."""


@dataclass(frozen=True, eq=False)
class Histories(Sessions):
    """Each user's positives, once each and in order. A user takes the place of a session.

    Attributes:
        repeated_rows, low_ratings: how many rows of the table were left out, and why.
    """

    task = "users"

    repeated_rows: int = 0
    low_ratings: int = 0

    @classmethod
    def of(cls, log: Log, min_rating: float = MIN_RATING) -> Self:
        """The users of a log that has been read. An item's latest rating is what counts."""
        rows = super().of(log)
        is_kept = is_first(rows.pairs()[::-1])[::-1]
        distinct = int(is_kept.sum())
        if (ratings := log.ratings) is not None:
            is_kept &= ratings >= min_rating
            if not is_kept.any():
                raise TfrecError(
                    f"No item is rated {min_rating:g} or more; the ratings run from "
                    f"{ratings.min():g} to {ratings.max():g}. Lower --min-rating."
                )
        kept = rows.select(is_kept)
        repeated_rows = len(log.codes) - distinct
        return replace(kept, repeated_rows=repeated_rows, low_ratings=distinct - len(kept.codes))

    @cached_property
    def testable(self) -> Array:
        """The users who have enough positives to be held out."""
        return np.flatnonzero(self.lengths >= MIN_POSITIVES)

    def counts(self) -> dict[str, int]:
        return {
            "events": len(self.codes),
            "users": len(self),
            "items": int(np.count_nonzero(self.item_clicks)),
            "users_too_short_to_test": len(self) - len(self.testable),
            "repeated_rows": self.repeated_rows,
            "low_ratings": self.low_ratings,
        }


def sessions_or_users(log: Log, min_rating: float) -> Sessions:
    """Whichever `log` was read as."""
    return Histories.of(log, min_rating) if log.task == "users" else Sessions.of(log)


def read_for(
    config: Config, log: Source | Sessions, options: ReadOptions | None = None
) -> Sessions:
    """`log` as sessions or as user histories, whichever the task of a model's settings needs."""
    if isinstance(log, Sessions):
        return log
    return sessions_or_users(read_log(log, config.task, options), config.min_rating)


def read_to_learn(config: Config, log: Source | Sessions) -> Sessions:
    """As `read_for`, but the older sessions of a large log stay on disk."""
    if isinstance(log, Sessions):
        return log
    return sessions_or_users(read_log(log, config.task, may_shelve=True), config.min_rating)
