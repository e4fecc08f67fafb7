"""The serving contract: each signature turns its input into a request for the ranking path."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Tensor
from tfrec_core.config import MAX_BOOST
from tfrec_core.ranking import Ranker
from tfrec_core.recommender import Recommender
from tfrec_core.requests import HISTORIES_SPEC, IdLists, Request
from tfrec_core.selection import FILTERED, list_lengths
from tfrec_core.vectors import embed
from tfrec_export.defaults import Defaults, max_k

MAX_SCORES = 2**28
"""A request holds a score for each row and item. Past this it could exhaust a server's memory."""
MAX_PLACES = 2**22
"""The same for a reply, whose every row is padded to the largest `k`."""
ROWS_ALWAYS_ALLOWED = 256

Reply = dict[str, Tensor]


class Signatures:
    """The functions of a SavedModel. `docs/signatures.md` gives their inputs and outputs."""

    def __init__(self, model: Recommender, defaults: Defaults) -> None:
        self._model = model
        self._defaults = defaults
        self._max_k = max_k(model)
        self._max_rows = max(MAX_SCORES // self._max_k, ROWS_ALWAYS_ALLOWED)
        # The export's own check ranks the whole catalogue for four histories.
        self._max_places = max(MAX_PLACES, ROWS_ALWAYS_ALLOWED * defaults.k, 4 * self._max_k)
        self._allowed = None
        if (shown := defaults.shown(model)) is not None:
            indices = model.vocabulary.indices(shown)
            self._allowed = np.isin(np.arange(len(model.vocabulary)), indices)
        # Shifted by one, so that PADDING reads as "". A variable is saved beside the graph.
        ids = np.append(np.array([""], object), model.vocabulary.ids)
        self._ids = tf.Variable(ids, trainable=False, dtype=tf.string)

    def endpoints(self) -> list[tuple[Callable[[Tensor], Reply], tf.TensorSpec]]:
        """Each signature that the model has, with its one input."""
        of_every_model = [
            (self.serving_default, HISTORIES_SPEC),
            (self.recommend, tf.TensorSpec([None], tf.string, name="examples")),
        ]
        of_vectors = [
            (self.similar_items, tf.TensorSpec([None], tf.string, name="items")),
            (self.embed, HISTORIES_SPEC),
        ]
        return of_every_model + (of_vectors if self._model.has_vectors else [])

    def serving_default(self, items: Tensor) -> Reply:
        """Histories as a string matrix, with the default options."""
        defaults = self._defaults
        reply = self._uniform(self._model.ranker, items, defaults.tail_boost, defaults.exclude_seen)
        return {name: reply[name] for name in ("items", "scores")}

    def recommend(self, examples: Tensor) -> Reply:
        """One serialised `tf.train.Example` for each history, with its own options."""
        id_list, defaults = tf.io.VarLenFeature(tf.string), self._defaults
        features = tf.io.parse_example(
            self._bounded(examples),
            {
                "items": id_list,
                "exclude": id_list,
                "allow": id_list,
                "k": tf.io.FixedLenFeature([], tf.int64, defaults.k),
                "tail_boost": tf.io.FixedLenFeature([], tf.float32, defaults.tail_boost),
                "exclude_seen": tf.io.FixedLenFeature([], tf.int64, int(defaults.exclude_seen)),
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
        return self._reply(self._model.ranker, request, tf.maximum(tf.reduce_max(k), 0))

    def similar_items(self, items: Tensor) -> Reply:
        """The nearest items to each id."""
        return self._uniform(self._model.neighbours, items[:, None], 0.0, exclude_seen=True)

    def embed(self, items: Tensor) -> Reply:
        """A vector for each history of a string matrix."""
        return {"vectors": embed(self._model, self._bounded(items))}

    def _uniform(self, ranker: Ranker, items: Tensor, boost: float, exclude_seen: bool) -> Reply:
        items, k = self._bounded(items), self._defaults.k
        options = (tf.fill(tf.shape(items)[:1], each) for each in (k, boost, exclude_seen))
        reply = self._reply(ranker, Request(IdLists.from_matrix(items), *options), k)
        return {
            name: tf.ensure_shape(output, [None, k][: output.shape.rank])
            for name, output in reply.items()
        }

    def _reply(self, ranker: Ranker, request: Request, width: Tensor) -> Reply:
        places = tf.size(request.k, tf.int64) * tf.cast(width, tf.int64)
        message = f"The rows times the largest k must be at most {self._max_places}. Send fewer."
        with tf.control_dependencies([_require(places <= self._max_places, message)]):
            request, width = request._replace(k=tf.identity(request.k)), tf.identity(width)
        ranking = replace(ranker, allowed=self._allowed).rank(request)
        padding = [[0, 0], [0, width - tf.shape(ranking.indices)[1]]]
        numbers = tf.pad(ranking.indices + 1, padding)
        return {
            "items": tf.gather(self._ids, numbers),
            "scores": tf.pad(ranking.scores, padding, constant_values=FILTERED),
            "is_tail": numbers > self._model.vocabulary.head_size,
            "count": list_lengths(ranking.indices),
            "unknown": ranking.unknown,
            **ranking.extras,
        }

    def _bounded(self, batch: Tensor) -> Tensor:
        message = f"A request must have at most {self._max_rows} rows. Send several."
        with tf.control_dependencies([_require(tf.shape(batch)[0] <= self._max_rows, message)]):
            return tf.identity(batch)


def _id_lists(feature: tf.SparseTensor) -> IdLists:
    return IdLists(tf.cast(feature.indices[:, 0], tf.int32), feature.values)


def _require(condition: Tensor, message: str) -> tf.Operation:
    return tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[message])
