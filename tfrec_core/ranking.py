"""The one ranking path: everything between raw ids and a model's scores, and after them.

Evaluation, `Recommender.recommend` and the SavedModel all run this graph.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Tensor
from tfrec_core.requests import REQUEST_SPEC, IdLists, Ranking, Request
from tfrec_core.selection import FILTERED, best_items, best_items_with_quota
from tfrec_core.vocabulary import Vocabulary

SCORES_PER_BATCH = 2**21
"""The scores that one call should hold: it bounds memory, and keeps them in the CPU's cache."""


class Ranker:
    """Turns a model that scores item indices into one that ranks item ids.

    Args:
        score: maps histories, int32 `[batch, length]` with `PADDING` on the left, to a dict with
            `scores` `[batch, items]` and any extras `[batch]`.
        vocabulary: the catalogue.
        max_length: how many of the last known clicks `score` is given.
        head_quota: whether the head gets the same share of each list as it has of those clicks.
    """

    def __init__(
        self,
        score: Callable[[Tensor], dict[str, Tensor]],
        vocabulary: Vocabulary,
        max_length: int,
        head_quota: bool = False,
    ) -> None:
        self._score = score
        self._vocabulary = vocabulary
        self._max_length = max_length
        self._head_quota = head_quota
        self.batch_size = max(1, min(SCORES_PER_BATCH // len(vocabulary), 1024))
        numbers = np.arange(len(vocabulary), dtype=np.int32)
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(vocabulary.ids, numbers, key_dtype=tf.string),
            PADDING,
        )
        # Without partial, TensorFlow counts every Ranker's one trace together, and warns.
        self.rank: Callable[[Request], Ranking] = tf.function(
            partial(self._rank), input_signature=[REQUEST_SPEC], autograph=False
        )

    def _rank(self, request: Request) -> Ranking:
        batch = tf.size(request.k)
        seen = self._known(request.history)
        seen_count = _row_counts(seen[:, 0], batch)
        window = self._last_clicks(seen[:, 1], seen_count)

        extras = dict(self._score(window))
        scores = self._fall_back(extras.pop("scores"), seen_count == 0)
        scores = self._boost(scores, request.tail_boost)
        scores = self._filter(scores, request, seen)

        k = tf.minimum(request.k, len(self._vocabulary))
        if self._head_quota:
            head_size = self._vocabulary.head_size
            share = self._head_share(window, request.tail_boost)
            top_scores, indices = best_items_with_quota(scores, k, head_size, share)
        else:
            top_scores, indices = best_items(scores, k)

        is_id = tf.cast(request.history.ids != "", tf.int32)
        id_count = tf.math.unsorted_segment_sum(is_id, request.history.rows, batch)
        return Ranking(indices, top_scores, id_count - seen_count, extras)

    def _known(self, lists: IdLists) -> Tensor:
        """`[known ids, 2]`: the row and the index of each id that is in the vocabulary."""
        indices = self.table.lookup(lists.ids)
        return _rows_where(tf.stack([lists.rows, indices], axis=1), indices != PADDING)

    def _last_clicks(self, clicks: Tensor, counts: Tensor) -> Tensor:
        """`[batch, length]`: the end of each history, padded on the left to at least one place."""
        length = tf.maximum(tf.minimum(tf.reduce_max(counts), self._max_length), 1)
        steps_back = tf.range(length - 1, -1, -1)
        places = tf.where(steps_back < counts[:, None], tf.cumsum(counts)[:, None] - steps_back, 0)
        return tf.gather(tf.concat([[PADDING], clicks], axis=0), places)

    def _fall_back(self, scores: Tensor, is_empty: Tensor) -> Tensor:
        popularity = self._vocabulary.log_popularity()
        return _only_if(is_empty, lambda: tf.where(is_empty[:, None], popularity, scores), scores)

    def _boost(self, scores: Tensor, boost: Tensor) -> Tensor:
        is_tail = tf.cast(tf.range(len(self._vocabulary)) >= self._vocabulary.head_size, tf.float32)
        return _only_if(boost != 0, lambda: scores + boost[:, None] * is_tail, scores)

    def _filter(self, scores: Tensor, request: Request, seen: Tensor) -> Tensor:
        restricted = _row_counts(request.allow.rows, tf.size(request.k)) > 0
        allowed = self._known(request.allow)
        hidden = _rows_where(seen, tf.gather(request.exclude_seen, seen[:, 0]))
        hidden = tf.concat([hidden, self._known(request.exclude)], axis=0)

        def keep_allowed() -> Tensor:
            blank = tf.where(restricted[:, None], FILTERED, scores)
            return tf.tensor_scatter_nd_update(blank, allowed, tf.gather_nd(scores, allowed))

        kept = _only_if(restricted, keep_allowed, scores)
        return tf.tensor_scatter_nd_update(kept, hidden, tf.fill(tf.shape(hidden)[:1], FILTERED))

    def _head_share(self, window: Tensor, boost: Tensor) -> Tensor:
        """The head's share of each history. A quota ignores scores, so the boost shrinks it."""
        clicks = tf.reduce_sum(tf.cast(window != PADDING, tf.float32), axis=1)
        tail = tf.reduce_sum(tf.cast(window >= self._vocabulary.head_size, tf.float32), axis=1)
        share = 1 - tf.math.divide_no_nan(tail, clicks)
        return tf.minimum(tf.math.multiply_no_nan(tf.exp(-boost), share), 1.0)


def _row_counts(rows: Tensor, batch: Tensor) -> Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, batch)


def _rows_where(matrix: Tensor, mask: Tensor) -> Tensor:
    return tf.gather_nd(matrix, tf.where(mask))


def _only_if(needed: Tensor, change: Callable[[], Tensor], scores: Tensor) -> Tensor:
    """Skip a pass over the whole catalogue when no row of the batch needs it."""
    return tf.cond(tf.reduce_any(needed), change, lambda: scores)
