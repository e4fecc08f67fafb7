"""The tf.data pipeline. Histories stay lists of items until their batch is made."""

import math

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.batching import mapped_with_seeds
from tfrec_core.negatives import NegativeSampler, slots

KEPT = 2
"""In a batch, 0 is no positive, 1 is a positive that dropout hides, and 2 is one that it keeps."""
TRIAL_BATCHES = 50


def history_dataset(
    positives: sparse.csr_array,
    *,
    batch_size: int,
    dropout: float,
    seed: int,
    sampler: NegativeSampler | None = None,
) -> tf.data.Dataset:
    """One pass over the users who have two items or more, with a new order and dropout each time.

    The last batch is filled up with other users, so that every batch has one shape. Each is a dict:

    - `items`: uint8 `[batch_size, items]`, as `KEPT` describes;
    - `users`: int32 `[batch_size]`, the rows of `positives`.

    With a sampler, `items` has a column only for the batch's own items and for some negatives:

    - `columns`: int32, the item of each column;
    - `column_weights`: how many items each stands for. It is 0 for padding.
    """
    learnable = np.flatnonzero(np.diff(positives.indptr) >= 2).astype(np.int32)
    bounds, items = tf.constant(positives.indptr, tf.int64), tf.constant(positives.indices)
    room = 0 if sampler is None else _room_for(positives, learnable, batch_size)
    shape = (batch_size, positives.shape[1] if sampler is None else room + sampler.size)

    def make_batch(users: Tensor, random: Tensor) -> dict[str, Tensor]:
        places = tf.ragged.range(tf.gather(bounds, users), tf.gather(bounds, users + 1))
        columns, batch = tf.cast(tf.gather(items, places.values), tf.int32), {"users": users}
        # Drawn here, dropout needs a number for each positive, and not one for each item.
        chances = tf.random.stateless_uniform(tf.shape(columns), [random, 0])
        marks = tf.where(chances < dropout, 1, KEPT)
        if sampler is not None:
            own = tf.sort(tf.unique(columns).y)[:room]
            batch |= _sampled_columns(own, room, *sampler.draw(random))
            columns = slots(own, columns)
            marks, columns = tf.where(columns == PADDING, 0, marks), tf.maximum(columns, 0)
        cells = tf.stack([tf.cast(places.value_rowids(), tf.int32), columns], axis=1)
        return batch | {"items": tf.scatter_nd(cells, tf.cast(marks, tf.uint8), shape)}

    order = tf.data.Dataset.from_tensor_slices(learnable).shuffle(len(learnable), seed).repeat()
    steps = math.ceil(len(learnable) / batch_size)
    return mapped_with_seeds(
        order.batch(batch_size, drop_remainder=True).take(steps), make_batch, seed
    )


def _room_for(positives: sparse.csr_array, users: Array, batch_size: int) -> int:
    """The columns that a batch's own items need. About 1 in 50 needs more, and loses its rarest."""
    rng = np.random.default_rng(0)
    batches = (positives[rng.choice(users, batch_size)] for _ in range(TRIAL_BATCHES))
    return max(len(np.unique(batch.indices)) for batch in batches)


def _sampled_columns(
    own: Tensor, room: int, drawn: Tensor, log_chances: Tensor
) -> dict[str, Tensor]:
    """The batch's `own` items, padded to `room`, and then the `drawn` ones, which count if new."""
    padding = [[0, room - tf.size(own)]]
    weights = tf.where(slots(own, drawn) == PADDING, tf.exp(-log_chances), 0.0)
    parts = {"columns": (own, drawn), "column_weights": (tf.ones_like(own, tf.float32), weights)}
    return {
        name: tf.concat([tf.ensure_shape(tf.pad(first, padding), [room]), second], 0)
        for name, (first, second) in parts.items()
    }
