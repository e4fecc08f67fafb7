"""The tf.data pipeline: packed rows of sessions, in batches of one shape."""

from functools import lru_cache

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.batching import mapped_with_seeds, with_seeds
from tfrec_core.errors import TfrecError
from tfrec_core.negatives import NegativeSampler, slots
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail.packing import pack

OLDEST_WEIGHT = 0.25
"""What is left of a click's weight once it is old, against 1.25 for the newest."""
_ROW_TYPES = {"items": tf.int32, "targets": tf.int32, "starts": tf.bool, "weights": tf.float32}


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

    A large log is read from its shelf a part at a time, in a new order too.

    Each batch is a dict of:

    - `items`, `targets`: int32 `[rows, length]`, a click and the one after it;
    - `starts`: bool `[rows, length]`, where a session begins;
    - `weights`: float32 `[rows, length]`, 0 for padding, and 1 on average elsewhere;
    - with a sampler, `negatives` and their `log_chances` `[size]`; and `item_slots` and
      `target_slots` `[rows, length]`, which say where among the negatives each item and target is.
    """
    indices, last = vocabulary.indices(sessions.ids), int(sessions.moment.max())
    first = sessions.shelf.first_moment if sessions.shelf else 0

    @lru_cache(maxsize=1)
    def packed(number: int) -> tuple[Array, ...]:
        part = sessions.part(number)
        if np.any(part.item_clicks[indices == PADDING]):
            part = part.only_items(indices != PADDING)
        places, starts = pack(part.starts, part.lengths, length, seed, multiple=rows)
        clicks, is_click = indices[part.codes], places != PADDING
        weights = _target_weights(part, first, last, half_life)
        # Padding reads the first click's weight, which is 0.
        return clicks[places] * is_click, clicks[places + 1] * is_click, starts, weights[places + 1]

    def shuffled(number: Array, random: Array) -> list[Array]:
        arrays = packed(int(number))
        order = np.random.default_rng(random % 2**32).permutation(len(arrays[0]))
        return [each.take(order, axis=0).reshape(-1, rows, length) for each in arrays]

    @tf.autograph.experimental.do_not_convert
    def batches_of(number: Tensor, random: Tensor) -> tf.data.Dataset:
        arrays = tf.numpy_function(shuffled, [number, random], list(_ROW_TYPES.values()), False)
        shaped = (tf.ensure_shape(each, [None, rows, length]) for each in arrays)
        return tf.data.Dataset.from_tensor_slices(dict(zip(_ROW_TYPES, shaped, strict=True)))

    def with_negatives(batch: dict[str, Tensor], random: Tensor) -> dict[str, Tensor]:
        if sampler is not None:
            batch["negatives"], batch["log_chances"] = sampler.draw(random)
            batch["item_slots"] = slots(batch["negatives"], batch["items"])
            batch["target_slots"] = slots(batch["negatives"], batch["targets"])
        return batch

    count = sessions.part_count
    steps = sum(len(packed(number)[0]) for number in range(count)) // rows
    if not steps:
        raise TfrecError(
            "No session has two clicks on items that the model knows, so there is nothing to "
            "learn. Build the model for this log, and check the session column."
        )
    parts = with_seeds(tf.data.Dataset.range(count).shuffle(count, seed), seed + 1)
    batches = parts.flat_map(batches_of).apply(tf.data.experimental.assert_cardinality(steps))
    return mapped_with_seeds(batches, with_negatives, seed)


def recency(moments: Array, first: int, last: int, half_life: float) -> Array:
    """The weight of clicks at these `moments`, in a log that runs from `first` to `last`.

    `half_life` is a share of that log; 0 weights all alike.
    """
    if not half_life:
        return np.ones(len(moments), np.float32)
    weights = np.divide(moments - last, half_life * max(last - first, 1), dtype=np.float32)
    np.exp2(weights, out=weights)
    weights += OLDEST_WEIGHT
    return np.asarray(weights)


def _target_weights(sessions: Sessions, first: int, last: int, half_life: float) -> Array:
    """Each click's weight as a target."""
    weights = recency(sessions.moment, first, last, half_life)
    weights[sessions.starts] = 0
    if examples := len(weights) - len(sessions):
        weights /= weights.sum() / examples
    return weights
