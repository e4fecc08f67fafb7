"""The one ranking path: everything between raw ids and a model's scores, and after them.

Evaluation, `Recommender.recommend` and the SavedModel all run this graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.boosting import boosted
from tfrec_core.lookup import Known, Lookup, row_counts
from tfrec_core.requests import REQUEST_SPEC, Ranking, Request
from tfrec_core.selection import FILTERED, best_items, best_items_with_quota, head_share
from tfrec_core.vocabulary import Vocabulary

SCORES_PER_BATCH = 2**22
"""The scores that one call should hold: it bounds memory, and keeps them in the CPU's cache."""
MIN_BATCH = 24
"""With fewer histories, a call's time would all go to reading a large item table."""


class Scored(NamedTuple):
    """What a model makes of a request, before the boost and the filters."""

    scores: Tensor  # [batch, items]
    seen: Known
    seen_count: Tensor  # [batch]
    head_share: Tensor  # [batch], of the clicks that the model read
    extras: dict[str, Tensor]


class Shortlist(NamedTuple):
    """Each history's candidates under any boost: `k` places for the head, and then the tail's."""

    indices: Tensor  # [batch, places], in the catalogue's order
    scores: Tensor  # [batch, places]; FILTERED marks an empty place
    is_empty: Tensor  # [batch]
    head_share: Tensor  # [batch]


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
        rarity: `[items]`, for a targeted boost. Without it the boost is uniform.
    """

    score: Callable[[Tensor], dict[str, Tensor]]
    lookup: Lookup
    max_length: int
    head_quota: bool = False
    falls_back: bool = True
    allowed: Array | None = None
    rarity: Tensor | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        return self.lookup.vocabulary

    @property
    def batch_size(self) -> int:
        return min(max(SCORES_PER_BATCH // len(self.vocabulary), MIN_BATCH), 1024)

    @cached_property
    def compiled(self) -> Callable[[Request], Ranking]:
        """`rank`, traced once for every request."""
        return _traced(self.rank)

    @cached_property
    def compiled_shortlist(self) -> Callable[[Request], Shortlist]:
        return _traced(self.shortlist)

    @cached_property
    def compiled_exposure(self) -> Callable[[Request, Array], Tensor]:
        return _traced(self.exposure, tf.TensorSpec([None]))

    def rank(self, request: Request) -> Ranking:
        """The best items for each row of `request`."""
        scores, seen, seen_count, share, extras = self._scored(request)
        is_tail = np.arange(len(self.vocabulary)) >= self.vocabulary.head_size
        scores = _boost(scores, request.tail_boost, is_tail, self.rarity, seen_count == 0)
        scores = self._exclude(self._allow(scores, request), request, seen)
        k = tf.minimum(request.k, len(self.vocabulary))
        top_scores, indices = self._best(
            scores, k, self.vocabulary.head_size, share, request.tail_boost
        )

        is_id = tf.cast(request.history.ids != "", tf.int32)
        id_count = tf.math.unsorted_segment_sum(is_id, request.history.rows, tf.size(k))
        return Ranking(indices, top_scores, id_count - seen_count, extras)

    def shortlist(self, request: Request) -> Shortlist:
        """The items that `rank` could list for `request` if its boost were changed.

        A targeted boost also reorders the tail, so the tail's leaders are taken without any boost
        and under an endless one. Very seldom, an item that is in neither wins in between.
        """
        scores, seen, seen_count, share, _ = self._scored(request)
        scores = self._exclude(self._allow(scores, request), request, seen)
        k, head_size = request.k, self.vocabulary.head_size
        tail = scores[:, head_size:]
        keys, depth = [tail], k
        if self.rarity is not None:
            keys, depth = [tail, tail + self.rarity[head_size:]], 2 * k
        leaders = tf.concat([best_items(key, depth)[1] for key in keys], axis=1)
        leaders = tf.sort(tf.where(leaders == PADDING, PADDING, leaders + head_size))
        is_repeat = leaders == tf.pad(leaders, [[0, 0], [1, 0]])[:, :-1]
        head = tf.sort(best_items(scores[:, :head_size], k)[1])
        indices = tf.concat([head, tf.where(is_repeat, PADDING, leaders)], axis=1)
        listed = tf.gather(scores, tf.maximum(indices, 0), batch_dims=1)
        listed = tf.where(indices == PADDING, FILTERED, listed)
        return Shortlist(indices, listed, seen_count == 0, share)

    def choose(self, shortlist: Shortlist, k: int, tail_boost: float) -> Array:
        """`[batch, k]`: the item indices that `rank` would list, given a shortlist for that `k`."""
        indices, scores, is_empty, share = shortlist
        boost, head_size = tf.fill([len(indices)], tail_boost), self.vocabulary.head_size
        rarity = None if self.rarity is None else self.rarity.numpy()[indices]
        raised = _boost(scores, boost, indices >= head_size, rarity, is_empty)
        scores = tf.where(scores == FILTERED, FILTERED, raised)
        _, places = self._best(scores, tf.fill(boost.shape, k), min(k, head_size), share, boost)
        return np.where(places == PADDING, PADDING, np.take_along_axis(indices, places.numpy(), 1))

    def exposure(self, request: Request, weights: Tensor) -> Tensor:
        """`[items]`: each item's probability, summed over the rows with these `weights`."""
        return tf.linalg.matvec(tf.exp(self._scored(request).scores), weights, transpose_a=True)

    def _scored(self, request: Request) -> Scored:
        seen = self.lookup.known(request.history)
        seen_count = row_counts(seen.rows, tf.size(request.k))
        window = seen.last(seen_count, self.max_length)
        extras = dict(self.score(window))
        scores = self._fall_back(extras.pop("scores"), seen_count == 0)
        share = head_share(window, self.vocabulary.head_size)
        return Scored(scores, seen, seen_count, share, extras)

    def _best(
        self, scores: Tensor, k: Tensor, head_size: int, share: Tensor, boost: Tensor
    ) -> tuple[Tensor, Tensor]:
        if not self.head_quota:
            return best_items(scores, k)
        # A quota ignores scores, so the boost shrinks it.
        share = tf.minimum(tf.math.multiply_no_nan(tf.exp(-boost), share), 1.0)
        return best_items_with_quota(scores, k, head_size, share)

    def _fall_back(self, scores: Tensor, is_empty: Tensor) -> Tensor:
        fallback = self.vocabulary.log_popularity() if self.falls_back else FILTERED
        return _only_if(is_empty, lambda: tf.where(is_empty[:, None], fallback, scores), scores)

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


def _boost(
    scores: Tensor, boost: Tensor, is_tail: Tensor, rarity: Tensor | None, is_empty: Tensor
) -> Tensor:
    """An empty history has nothing to aim by, so its boost is uniform."""
    if rarity is not None:
        aimed, boost = tf.where(is_empty, 0.0, boost), tf.where(is_empty, boost, 0.0)
        scores = _only_if(aimed != 0, partial(boosted, scores, aimed, is_tail, rarity), scores)
    return _only_if(boost != 0, partial(boosted, scores, boost, is_tail), scores)


def _traced(method: Callable[..., Any], *more_specs: tf.TensorSpec) -> Callable[..., Any]:
    # Without partial, TensorFlow counts every Ranker's one trace together, and warns.
    function = tf.function(partial(method), autograph=False)
    traced: Callable[..., Any] = function.get_concrete_function(REQUEST_SPEC, *more_specs)
    return traced


def _only_if(needed: Tensor, change: Callable[[], Tensor], scores: Tensor) -> Tensor:
    """Skip a pass over the whole catalogue when no row of the batch needs it."""
    return tf.cond(tf.reduce_any(needed), change, lambda: scores)
