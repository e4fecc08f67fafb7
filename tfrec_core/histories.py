"""What each user liked, in the flat arrays that hold sessions."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array
from tfrec_core.config import MIN_RATING, Config
from tfrec_core.errors import TfrecError
from tfrec_core.reading import read_interactions
from tfrec_core.sessions import Sessions
from tfrec_core.sources import Source

MIN_POSITIVES = 5
"""A user with fewer is learned from but never tested, since a fifth of them is less than one."""


@dataclass(frozen=True, eq=False)
class Histories(Sessions):
    """Each user's positives, once each and in order. A user takes the place of a session.

    Attributes:
        user_ids: the id of each number in `session`.
        repeated_rows, low_ratings: how many rows of the table were left out, and why.
    """

    task = "users"

    user_ids: Array = field(default_factory=lambda: np.array([], object))
    repeated_rows: int = 0
    low_ratings: int = 0

    @classmethod
    def from_table(cls, table: pd.DataFrame, min_rating: float = MIN_RATING) -> Self:
        """The users of a table from `read_interactions`. An item's latest rating is what counts."""
        rows = super().from_table(table)
        is_kept = ~rows.pairs().duplicated(keep="last")
        distinct = int(is_kept.sum())
        if "rating" in table:
            ratings = table["rating"].to_numpy()
            is_kept &= ratings >= min_rating
            if not is_kept.any():
                raise TfrecError(
                    f"No item is rated {min_rating:g} or more; the ratings run from "
                    f"{ratings.min():g} to {ratings.max():g}. Lower --min-rating."
                )
        kept = rows.select(is_kept)
        return replace(
            kept,
            user_ids=np.asarray(table["user_id"].unique(), object),
            repeated_rows=len(table) - distinct,
            low_ratings=distinct - len(kept.codes),
        )

    def take(self, sessions: Array) -> Self:
        numbers = self.session[self.starts[sessions]]
        return replace(super().take(sessions), user_ids=self.user_ids[numbers])

    @cached_property
    def testable(self) -> Array:
        """The users who have enough positives to be held out."""
        return np.flatnonzero(self.lengths >= MIN_POSITIVES)

    def overlap(self, other: "Histories") -> tuple[int, float]:
        """The number of these users, and the share of these positives, that `other` has too."""
        users = pd.Index(other.user_ids).get_indexer(pd.Index(self.user_ids))
        items = pd.Index(other.ids).get_indexer(pd.Index(self.ids))[self.codes]
        pairs = users[self.session] * len(other.ids) + items
        is_shared = (items >= 0) & pd.Index(pairs).isin(other.pairs())
        return int(np.sum(users >= 0)), float(is_shared.mean())

    def counts(self) -> dict[str, int]:
        return {
            "events": len(self.codes),
            "users": len(self),
            "items": int(np.count_nonzero(self.item_clicks)),
            "users_too_short_to_test": len(self) - len(self.testable),
            "repeated_rows": self.repeated_rows,
            "low_ratings": self.low_ratings,
        }


def read_for(config: Config, log: Source | Sessions) -> Sessions:
    """`log` as sessions or as user histories, whichever the task of a model's settings needs."""
    if isinstance(log, Sessions) or config.task == "sessions":
        return Sessions.read(log)
    return Histories.from_table(read_interactions(log, task="users"), config.min_rating)
