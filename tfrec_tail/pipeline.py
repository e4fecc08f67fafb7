"""The tf.data pipeline: packed rows of sessions, in batches of one shape."""

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.batching import mapped_with_seeds
from tfrec_core.errors import TfrecError
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail.negatives import NegativeSampler, slots
from tfrec_tail.packing import pack

OLDEST_WEIGHT = 0.25
"""What is left of a click's weight once it is old, against 1.25 for the newest."""


def packed_dataset(
    sessions: Sessions,
    vocabulary: Vocabulary,
    *,
    rows: int,
    length: int,
    half_life: float,
    sampler: NegativeSampler | None,
    seed: int,
) -> tf.data.Dataset:
    """One pass over `sessions`, in a new order and with new negatives each time.

    Each batch is a dict of:

    - `items`, `targets`: int32 `[rows, length]`, a click and the one after it;
    - `starts`: bool `[rows, length]`, where a session begins;
    - `weights`: float32 `[rows, length]`, 0 for padding, and 1 on average elsewhere;
    - with a sampler, `negatives` `[size]`, and `item_slots` and `target_slots` `[rows, length]`,
      which say where among the negatives each item and target is.
    """
    indices = vocabulary.indices(sessions.ids)
    if np.any(sessions.item_clicks[indices == PADDING]):
        sessions = sessions.select((indices != PADDING)[sessions.codes])
    if len(sessions.codes) == len(sessions):
        raise TfrecError(
            "No session has two clicks on items that the model knows, so there is nothing to "
            "learn. Build the model for this log, and check the session column."
        )
    places, starts = pack(sessions.starts, sessions.lengths, length, seed, multiple=rows)
    row_count = len(places)
    places, starts = tf.constant(places), tf.constant(starts)
    # Looked up a batch at a time, which spares a large log three more copies.
    clicks = tf.constant(indices[sessions.codes])
    weights = tf.constant(_target_weights(sessions, half_life))

    def make_batch(row_numbers: Tensor, random: Tensor) -> dict[str, Tensor]:
        here = tf.gather(places, row_numbers)
        is_click = tf.cast(here != PADDING, tf.int32)
        batch = {
            "items": tf.gather(clicks, here * is_click) * is_click,
            "targets": tf.gather(clicks, here + 1) * is_click,
            "starts": tf.gather(starts, row_numbers),
            "weights": tf.gather(weights, here + 1),  # Padding reads the first click, which has 0.
        }
        if sampler is not None:
            batch["negatives"] = tf.ensure_shape(sampler.draw(random), [sampler.size])
            batch["item_slots"] = slots(batch["negatives"], batch["items"])
            batch["target_slots"] = slots(batch["negatives"], batch["targets"])
        return batch

    return mapped_with_seeds(_shuffled_batches(row_count, rows, seed), make_batch, seed)


def _shuffled_batches(count: int, size: int, seed: int) -> tf.data.Dataset:
    """Row numbers, in a new order each epoch. `Dataset.shuffle` would take 300 bytes for each."""

    @tf.autograph.experimental.do_not_convert
    def batches(random: Tensor) -> tf.data.Dataset:
        order = tf.random.experimental.stateless_shuffle(tf.range(count), [random, 0])
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order, [-1, size]))

    epoch = tf.data.Dataset.random(seed + 1, rerandomize_each_iteration=True).take(1)
    return epoch.flat_map(batches).apply(tf.data.experimental.assert_cardinality(count // size))


def _target_weights(sessions: Sessions, half_life: float) -> Array:
    """Each click's weight as a target. `half_life` is a share of the log; 0 weights all alike."""
    weights = np.ones(len(sessions.moment), np.float32)
    if half_life:
        weights -= np.divide(sessions.moment, sessions.moment.max(), dtype=np.float32)  # its age
        weights /= -half_life
        np.exp2(weights, out=weights)
        weights += OLDEST_WEIGHT
    weights[sessions.starts] = 0
    weights /= weights.sum() / (len(weights) - len(sessions))
    return weights
