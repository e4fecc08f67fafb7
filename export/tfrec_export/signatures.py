"""The serving contract: each signature turns its input into a request for the ranking path."""

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Tensor
from tfrec_core.recommender import Recommender
from tfrec_core.requests import MAX_BOOST, IdLists, Request
from tfrec_core.selection import FILTERED, list_lengths

DEFAULT_K = 20
MAX_K = 10_000
"""Replies are padded to the largest `k`, so it has a limit: this, or the catalogue if larger."""


class Signatures:
    """The functions of a SavedModel. `docs/serving.md` gives their inputs and outputs."""

    def __init__(self, model: Recommender) -> None:
        self._ranker = model.ranker
        self._max_k = max(MAX_K, len(model.vocabulary))
        self._exclude_seen = model.exclude_seen_by_default
        # Shifted by one, so that PADDING reads as "".
        self._ids = tf.constant(np.append(np.array([""], object), model.vocabulary.ids))

    def serving_default(self, items: Tensor) -> dict[str, Tensor]:
        """Histories as a string matrix, with the default options."""
        batch = tf.shape(items)[:1]
        request = Request(
            history=IdLists.from_matrix(items),
            k=tf.fill(batch, DEFAULT_K),
            tail_boost=tf.zeros(batch),
            exclude_seen=tf.fill(batch, self._exclude_seen),
        )
        reply = self._reply(request, DEFAULT_K)
        return {
            name: tf.ensure_shape(reply[name], [None, DEFAULT_K]) for name in ("items", "scores")
        }

    def recommend(self, examples: Tensor) -> dict[str, Tensor]:
        """One serialised `tf.train.Example` for each history, with its own options."""
        id_list = tf.io.VarLenFeature(tf.string)
        features = tf.io.parse_example(
            examples,
            {
                "items": id_list,
                "exclude": id_list,
                "allow": id_list,
                "k": tf.io.FixedLenFeature([], tf.int64, DEFAULT_K),
                "tail_boost": tf.io.FixedLenFeature([], tf.float32, 0.0),
                "exclude_seen": tf.io.FixedLenFeature([], tf.int64, int(self._exclude_seen)),
            },
        )
        k, boost = features["k"], features["tail_boost"]
        checks = [
            _require((k >= 1) & (k <= self._max_k), f"k must be from 1 to {self._max_k}."),
            _require(
                tf.abs(boost) <= MAX_BOOST,
                f"tail_boost must be from -{MAX_BOOST:g} to {MAX_BOOST:g}.",
            ),
        ]
        with tf.control_dependencies(checks):
            k = tf.cast(k, tf.int32)
        request = Request(
            history=_id_lists(features["items"]),
            k=k,
            tail_boost=boost,
            exclude_seen=features["exclude_seen"] != 0,
            exclude=_id_lists(features["exclude"]),
            allow=_id_lists(features["allow"]),
        )
        return self._reply(request, tf.maximum(tf.reduce_max(k), 0))

    def _reply(self, request: Request, width: Tensor) -> dict[str, Tensor]:
        ranking = self._ranker.rank(request)
        padding = [[0, 0], [0, width - tf.shape(ranking.indices)[1]]]
        return {
            "items": tf.gather(self._ids, tf.pad(ranking.indices + 1, padding)),
            "scores": tf.pad(ranking.scores, padding, constant_values=FILTERED),
            "count": list_lengths(ranking.indices),
            "unknown": ranking.unknown,
            **ranking.extras,
        }


def _id_lists(feature: tf.SparseTensor) -> IdLists:
    return IdLists(tf.cast(feature.indices[:, 0], tf.int32), feature.values)


def _require(condition: Tensor, message: str) -> tf.Operation:
    return tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[message])
