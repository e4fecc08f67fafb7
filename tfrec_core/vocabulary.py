"""The catalogue: item ids, numbered by falling popularity, and its head and tail."""

import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.sessions import Sessions

HEAD_SHARE = 0.2


def head_size_of(items: int, share: float) -> int:
    """That share of the items, but neither none nor all."""
    return max(1, min(round(share * items), items - 1))


def checksum_of(ids: Array) -> int:
    """A number that tells one list of ids from another."""
    return zlib.crc32("\0".join(ids).encode(errors="replace"))


class Vocabulary:
    """Item ids from most to least clicked, so the head is `[:head_size]` and the tail the rest.

    `histories` is the number of sessions or users that the counts come from.

    >>> vocabulary = Vocabulary(["tea", "jam", "figs"], counts=[9, 2, 1], head_size=1)
    >>> vocabulary.indices(["figs", "caviar"]).tolist()
    [2, -1]
    """

    def __init__(
        self,
        ids: Sequence[str] | Array,
        counts: Sequence[float] | Array,
        head_size: int,
        histories: int | None = None,
    ) -> None:
        import pandas as pd  # Late, to spare `tfrec inspect` the wait.

        self.ids = np.asarray(ids, object)
        self.counts = np.asarray(counts)
        self.head_size = head_size
        self._index = pd.Index(self.ids, dtype=object)
        if not 0 < head_size < len(self):
            raise TfrecError(
                f"A head of {head_size} among {len(self)} items leaves the head or the tail empty. "
                "Use a log with at least two different items."
            )
        if not self._index.is_unique or np.any(np.diff(self.counts) > 0):
            raise TfrecError("List each id once, from the most clicked to the least.")
        self.histories = histories or int(self.counts[0])

    @classmethod
    def from_sessions(
        cls, sessions: Sessions, head_share: float = HEAD_SHARE, counts: Array | None = None
    ) -> Self:
        """Every item clicked in `sessions`. Of equally popular items, the latest clicked leads.

        Args:
            counts: the popularity of each of `sessions.ids`, in place of its clicks.
        """
        clicks = sessions.item_clicks if counts is None else counts
        last_click = np.zeros(len(clicks), sessions.moment.dtype)
        np.maximum.at(last_click, sessions.codes, sessions.moment)
        order = np.lexsort((-last_click, -clicks))[: np.count_nonzero(clicks)]
        head_size = head_size_of(len(order), head_share)
        return cls(sessions.ids[order], clicks[order], head_size, sessions.total)

    def __len__(self) -> int:
        return len(self.ids)

    def indices(self, ids: Sequence[str] | Array) -> Array:
        """The number of each id, or `PADDING` for an unknown one."""
        return np.asarray(self._index.get_indexer(type(self._index)(ids, dtype=object)), np.int32)

    def log_popularity(self) -> Array:
        """`[items]`: the log of each item's share of the clicks."""
        return np.asarray(np.log(self.counts / self.counts.sum()), np.float32)

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values."""
        return {
            "ids": self.ids.tolist(),
            "counts": self.counts.tolist(),
            "head_size": self.head_size,
            "histories": self.histories,
        }
