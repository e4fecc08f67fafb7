"""The tf.data pipeline. Histories stay lists of items until their batch is made."""

import math

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfrec_core.arrays import Tensor
from tfrec_core.batching import mapped_with_seeds

KEPT = 2
"""In a batch, 0 is no positive, 1 is a positive that dropout hides, and 2 is one that it keeps."""


def history_dataset(
    positives: sparse.csr_array, *, batch_size: int, dropout: float, seed: int
) -> tf.data.Dataset:
    """One pass over the users who have two items or more, with a new order and dropout each time.

    The last batch is filled up with other users, so that every batch has one shape. Each is a dict:

    - `items`: uint8 `[batch_size, items]`, as `KEPT` describes;
    - `users`: int32 `[batch_size]`, the rows of `positives`.
    """
    learnable = np.flatnonzero(np.diff(positives.indptr) >= 2).astype(np.int32)
    bounds, items = tf.constant(positives.indptr, tf.int64), tf.constant(positives.indices)
    shape = (batch_size, positives.shape[1])

    def make_batch(users: Tensor, random: Tensor) -> dict[str, Tensor]:
        places = tf.ragged.range(tf.gather(bounds, users), tf.gather(bounds, users + 1))
        columns = tf.cast(tf.gather(items, places.values), tf.int64)
        # Drawn here, dropout needs a number for each positive, and not one for each item.
        chances = tf.random.stateless_uniform(tf.shape(columns), [random, 0])
        marks = tf.cast(tf.where(chances < dropout, 1, KEPT), tf.uint8)
        cells = tf.stack([places.value_rowids(), columns], axis=1)
        return {"items": tf.scatter_nd(cells, marks, shape), "users": users}

    order = tf.data.Dataset.from_tensor_slices(learnable).shuffle(len(learnable), seed).repeat()
    steps = math.ceil(len(learnable) / batch_size)
    return mapped_with_seeds(
        order.batch(batch_size, drop_remainder=True).take(steps), make_batch, seed
    )
