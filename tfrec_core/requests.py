"""What the ranking path is asked, and what it answers."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Tensor
from tfrec_core.config import MAX_BOOST
from tfrec_core.errors import TfrecError


class IdLists(NamedTuple):
    """One list of item ids for each row of a batch, laid end to end."""

    rows: Tensor  # int32 [ids]: the row that each id belongs to, never falling
    ids: Tensor  # string [ids]

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[str]]) -> Self:
        """From Python lists."""
        rows = np.repeat(np.arange(len(lists), dtype=np.int32), [len(ids) for ids in lists])
        return cls(rows, np.array([item for ids in lists for item in ids], object))

    @classmethod
    def from_matrix(cls, matrix: Tensor) -> Self:
        """From a string tensor `[batch, length]`."""
        batch, length = tf.unstack(tf.shape(matrix))
        rows = tf.range(batch * length) // tf.maximum(length, 1)
        return cls(rows, tf.reshape(matrix, [-1]))


NO_IDS = IdLists.from_lists([])


class Request(NamedTuple):
    """A batch of histories, each with its own options."""

    history: IdLists  # oldest first; "" is padding
    k: Tensor  # int32 [batch]
    tail_boost: Tensor  # float32 [batch]
    exclude_seen: Tensor  # bool [batch]
    exclude: IdLists = NO_IDS
    allow: IdLists = NO_IDS  # a row without ids allows every item

    @classmethod
    def uniform(cls, history: IdLists, size: int, k: int, boost: float, exclude_seen: bool) -> Self:
        """A batch of `size` histories that share their options."""
        return cls(
            history,
            np.full(size, k, np.int32),
            np.full(size, boost, np.float32),
            np.full(size, exclude_seen, bool),
        )


HISTORIES_SPEC = tf.TensorSpec([None, None], tf.string, name="items")
_ID_LISTS_SPEC = IdLists(tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.string))
REQUEST_SPEC = Request(
    history=_ID_LISTS_SPEC,
    k=tf.TensorSpec([None], tf.int32),
    tail_boost=tf.TensorSpec([None], tf.float32),
    exclude_seen=tf.TensorSpec([None], tf.bool),
    exclude=_ID_LISTS_SPEC,
    allow=_ID_LISTS_SPEC,
)


class Ranking(NamedTuple):
    """The best items for each request. `width` is the largest `k`, or the catalogue if smaller."""

    indices: Tensor  # int32 [batch, width], best first; PADDING ends a short list
    scores: Tensor  # float32 [batch, width]
    unknown: Tensor  # int32 [batch]: ids of the history that the model does not know
    extras: dict[str, Tensor]  # [batch] each: what else the model says, such as tail_preference


def check_options(k: int, tail_boost: float) -> None:
    """Refuse options that have no answer."""
    if not isinstance(k, Integral) or k < 1:
        raise TfrecError(f"k is {k!r}. Ask for a whole number of items, 1 or more.")
    if math.isnan(tail_boost) or abs(tail_boost) > MAX_BOOST:
        raise TfrecError(f"tail_boost is {tail_boost}. Keep it within ±{MAX_BOOST:g}; try 1.")
