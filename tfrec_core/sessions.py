"""A click log as flat arrays, which is how splitting, training and evaluation want it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array, concatenated_ranges
from tfrec_core.reading import read_interactions
from tfrec_core.sources import Source


@dataclass(frozen=True, eq=False)
class Sessions:
    """Clicks, with each session's together and in order.

    Attributes:
        ids: the distinct item ids.
        codes: `[clicks]`, each click's item, as a place in `ids`.
        session: `[clicks]`, each click's session, as a number that never falls.
        moment: `[clicks]`, each click's rank in the time of the whole log. Clicks at the same
            time, and those of a log without times, are ranked in the order of their sessions.
    """

    task: ClassVar[str] = "sessions"

    ids: Array
    codes: Array
    session: Array
    moment: Array

    @classmethod
    def read(cls, log: "Source | Sessions") -> "Sessions":
        """The sessions of anything that `read_interactions` reads."""
        if isinstance(log, Sessions):
            return log
        return Sessions.from_table(read_interactions(log, task="sessions"))

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """The sessions of a table that `read_interactions` returned."""
        codes, ids = pd.factorize(table["item_id"])
        moment = np.arange(len(table))
        if "timestamp" in table:
            moment = np.argsort(np.argsort(table["timestamp"].to_numpy(), kind="stable"))
        owners = table["session_id" if "session_id" in table else "user_id"]
        numbers = (each.astype(np.int32) for each in (codes, pd.factorize(owners)[0], moment))
        return cls(np.asarray(ids, object), *numbers)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def starts(self) -> Array:
        """`[sessions]`: the place of each session's first click."""
        return np.flatnonzero(np.diff(self.session, prepend=-1))

    @cached_property
    def lengths(self) -> Array:
        """`[sessions]`: the number of clicks in each session."""
        return np.diff(self.starts, append=len(self.codes))

    @cached_property
    def last_moments(self) -> Array:
        """`[sessions]`: the moment of each session's last click."""
        return np.asarray(self.moment[self.starts + self.lengths - 1])

    @cached_property
    def targets(self) -> Array:
        """The places of the clicks that can be predicted: all but the first of each session."""
        return np.flatnonzero(np.diff(self.session) == 0) + 1

    @cached_property
    def item_clicks(self) -> Array:
        """`[ids]`: the number of clicks on each item."""
        return np.bincount(self.codes, minlength=len(self.ids))

    def pairs(self) -> pd.Index:
        """`[clicks]`: a number that is the same only for clicks on one item in one session."""
        return pd.Index(self.session.astype(np.int64) * len(self.ids) + self.codes)

    def select(self, clicks: Array) -> Self:
        """Only the clicks that a mask, or an array of places, picks."""
        return replace(
            self, codes=self.codes[clicks], session=self.session[clicks], moment=self.moment[clicks]
        )

    def before(self, moment: int) -> Self:
        """The log as it stood just before `moment`."""
        return self.select(self.moment < moment)

    def take(self, sessions: Array) -> Self:
        """These sessions, in this order. A session may be named more than once."""
        lengths = self.lengths[sessions]
        taken = self.select(concatenated_ranges(self.starts[sessions], lengths))
        return replace(taken, session=np.repeat(np.arange(len(sessions), dtype=np.int32), lengths))

    def counts(self) -> dict[str, int]:
        """The size of the log, as `metrics.json` gives it."""
        return {
            "events": len(self.codes),
            "sessions": len(self),
            "items": int(np.count_nonzero(self.item_clicks)),
            "examples": len(self.targets),
            "sessions_too_short": int(np.sum(self.lengths == 1)),
        }
