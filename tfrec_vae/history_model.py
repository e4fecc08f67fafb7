"""What the user-history models share: they read a history as a set, and keep it sparse."""

from typing import ClassVar

import numpy as np
import tensorflow as tf
from keras import ops
from scipy import sparse

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.histories import read_to_learn
from tfrec_core.products import products
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.sessions import Sessions
from tfrec_vae.config import HistoryConfig


class HistoryModel(Recommender):
    """A model of which items go together. A subclass writes `score`."""

    config_class: ClassVar[type[HistoryConfig]] = HistoryConfig
    config: HistoryConfig
    jit_compile: bool

    @property
    def max_length(self) -> int:
        return self.config.max_length

    def score(self, histories: tf.SparseTensor) -> Tensor:
        """`[batch, items]` log-probabilities, from `[batch, items]` with a 1 for each positive."""
        raise NotImplementedError

    def call(self, history: Tensor) -> dict[str, Tensor]:
        """Score every item.

        Args:
            history: int `[batch, length]`, item indices or `PADDING`. A repeat counts once.

        Returns:
            `scores` `[batch, items]`, as log-probabilities.
        """
        scores = self.score(self.as_sets(history))
        return {"scores": tf.ensure_shape(scores, [None, len(self.vocabulary)])}

    def as_sets(self, history: Tensor) -> tf.SparseTensor:
        """`[batch, items]`, with a 1 for each item of `history`."""
        history, items = tf.cast(history, tf.int64), len(self.vocabulary)
        places = tf.where(history != PADDING)
        pairs, _ = tf.unique(places[:, 0] * items + tf.gather_nd(history, places))
        return tf.SparseTensor(
            tf.stack([pairs // items, pairs % items], axis=1),
            tf.ones_like(pairs, self.compute_dtype),
            [tf.shape(history, tf.int64)[0], items],
        )

    def make_predict_function(self, force: bool = False) -> None:
        """XLA has no sparse product, so `predict` does without it. Training's batches are dense."""
        jit_compile, self.jit_compile = self.jit_compile, False
        super().make_predict_function(force)
        self.jit_compile = jit_compile

    def positives(self, log: Source | Sessions) -> sparse.csr_array:
        """`[users, items]`, with a 1 for each of a user's items that the model knows."""
        users = read_to_learn(self.config, log)
        indices = self.vocabulary.indices(users.ids)
        parts = [self.item_sets(indices[part.codes], part.lengths) for part in users.parts()]
        matrix = sparse.csr_array(sparse.vstack(parts))
        if np.diff(matrix.indptr).max() < 2:
            raise TfrecError(
                "No history has two different items that the model knows, so there is nothing to "
                "learn. Build the model for this log, and check the user column."
            )
        return matrix

    def item_sets(self, indices: Array, lengths: Array) -> sparse.csr_array:
        """`[lists, items]`, from lists of item indices laid end to end. A repeat counts once."""
        rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        is_known = indices != PADDING
        cells = (rows[is_known], indices[is_known])
        marks = sparse.csr_array((is_known[is_known], cells), (len(lengths), len(self.vocabulary)))
        matrix: sparse.csr_array = marks.astype(np.float32)
        return matrix


def sum_rows(
    histories: Tensor | tf.SparseTensor, table: Tensor, within: str | None = None
) -> Tensor:
    """`histories @ table`. A sparse history reads only its own items' rows."""
    if isinstance(histories, tf.SparseTensor):
        return tf.sparse.sparse_dense_matmul(histories, ops.convert_to_tensor(table))
    return products(histories, ops.transpose(table), within)
