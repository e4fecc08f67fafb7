"""The one ranking path: everything between raw ids and a model's scores, and after them.

Evaluation, `Recommender.recommend` and the SavedModel all run this graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Array, Tensor
from tfrec_core.lookup import Known, Lookup, row_counts
from tfrec_core.requests import REQUEST_SPEC, Ranking, Request
from tfrec_core.selection import FILTERED, best_items, best_items_with_quota, head_share
from tfrec_core.vocabulary import Vocabulary

SCORES_PER_BATCH = 2**21
"""The scores that one call should hold: it bounds memory, and keeps them in the CPU's cache."""


@dataclass(frozen=True, eq=False)
class Ranker:
    """Turns a model that scores item indices into one that ranks item ids.

    Args:
        score: maps histories, int32 `[batch, length]` with `PADDING` on the left, to a dict with
            `scores` `[batch, items]` and any extras `[batch]`.
        lookup: the catalogue.
        max_length: how many of the last known clicks `score` is given.
        head_quota: whether the head gets the same share of each list as it has of those clicks.
        falls_back: whether a history without a known id gets the popular items, or none.
        allowed: bool `[items]`, what a request without its own `allow` may be shown.
    """

    score: Callable[[Tensor], dict[str, Tensor]]
    lookup: Lookup
    max_length: int
    head_quota: bool = False
    falls_back: bool = True
    allowed: Array | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        return self.lookup.vocabulary

    @property
    def batch_size(self) -> int:
        return max(1, min(SCORES_PER_BATCH // len(self.vocabulary), 1024))

    @cached_property
    def compiled(self) -> Callable[[Request], Ranking]:
        """`rank`, traced once for every request."""
        # Without partial, TensorFlow counts every Ranker's one trace together, and warns.
        function = tf.function(partial(self.rank), autograph=False)
        traced: Callable[[Request], Ranking] = function.get_concrete_function(REQUEST_SPEC)
        return traced

    def rank(self, request: Request) -> Ranking:
        """The best items for each row of `request`."""
        batch = tf.size(request.k)
        seen = self.lookup.known(request.history)
        seen_count = row_counts(seen.rows, batch)
        window = seen.last(seen_count, self.max_length)

        extras = dict(self.score(window))
        scores = self._fall_back(extras.pop("scores"), seen_count == 0)
        scores = self._boost(scores, request.tail_boost)
        scores = self._exclude(self._allow(scores, request), request, seen)

        k, head_size = tf.minimum(request.k, len(self.vocabulary)), self.vocabulary.head_size
        if self.head_quota:
            share = head_share(window, head_size, request.tail_boost)
            top_scores, indices = best_items_with_quota(scores, k, head_size, share)
        else:
            top_scores, indices = best_items(scores, k)

        is_id = tf.cast(request.history.ids != "", tf.int32)
        id_count = tf.math.unsorted_segment_sum(is_id, request.history.rows, batch)
        return Ranking(indices, top_scores, id_count - seen_count, extras)

    def _fall_back(self, scores: Tensor, is_empty: Tensor) -> Tensor:
        fallback = self.vocabulary.log_popularity() if self.falls_back else FILTERED
        return _only_if(is_empty, lambda: tf.where(is_empty[:, None], fallback, scores), scores)

    def _boost(self, scores: Tensor, boost: Tensor) -> Tensor:
        is_tail = np.float32(np.arange(len(self.vocabulary)) >= self.vocabulary.head_size)
        return _only_if(boost != 0, lambda: scores + boost[:, None] * is_tail, scores)

    def _allow(self, scores: Tensor, request: Request) -> Tensor:
        by_default = scores if self.allowed is None else tf.where(self.allowed, scores, FILTERED)

        def keep_listed() -> Tensor:
            has_list = row_counts(request.allow.rows, tf.size(request.k)) > 0
            blank = tf.where(has_list[:, None], FILTERED, by_default)
            cells = self.lookup.known(request.allow).cells()
            return tf.tensor_scatter_nd_update(blank, cells, tf.gather_nd(scores, cells))

        return tf.cond(tf.size(request.allow.rows) > 0, keep_listed, lambda: by_default)

    def _exclude(self, scores: Tensor, request: Request, seen: Known) -> Tensor:
        def hide() -> Tensor:
            is_hidden = tf.gather(request.exclude_seen, seen.rows)
            hidden = tf.gather_nd(seen.cells(), tf.where(is_hidden))
            cells = tf.concat([hidden, self.lookup.known(request.exclude).cells()], axis=0)
            lowest = tf.fill(tf.shape(cells)[:1], FILTERED)
            return tf.tensor_scatter_nd_update(scores, cells, lowest)

        return _only_if(request.exclude_seen | (tf.size(request.exclude.rows) > 0), hide, scores)


def _only_if(needed: Tensor, change: Callable[[], Tensor], scores: Tensor) -> Tensor:
    """Skip a pass over the whole catalogue when no row of the batch needs it."""
    return tf.cond(tf.reduce_any(needed), change, lambda: scores)
