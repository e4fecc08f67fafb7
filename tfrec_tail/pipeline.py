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
    sessions = sessions.select(indices[sessions.codes] != PADDING)
    if not len(sessions.targets):
        raise TfrecError(
            "No session has two clicks on items that the model knows, so there is nothing to "
            "learn. Build the model for this log, and check the session column."
        )
    clicks = indices[sessions.codes]
    places, starts = pack(sessions.starts, sessions.lengths, length, seed)
    spare_rows = ((0, -len(places) % rows), (0, 0))
    places = np.pad(places, spare_rows, constant_values=PADDING)
    is_click = places != PADDING
    weights = np.where(is_click, _recency(sessions.moment, half_life)[places + 1], 0)
    table = {
        "items": tf.constant(np.where(is_click, clicks[places], 0)),
        "targets": tf.constant(np.where(is_click, clicks[places + 1], 0)),
        "starts": tf.constant(np.pad(starts, spare_rows, constant_values=True)),
        "weights": tf.constant(weights / weights[is_click].mean(), tf.float32),
    }

    def make_batch(row_numbers: Tensor, random: Tensor) -> dict[str, Tensor]:
        batch = {name: tf.gather(column, row_numbers) for name, column in table.items()}
        if sampler is not None:
            batch["negatives"] = tf.ensure_shape(sampler.draw(random), [sampler.size])
            batch["item_slots"] = slots(batch["negatives"], batch["items"])
            batch["target_slots"] = slots(batch["negatives"], batch["targets"])
        return batch

    order = tf.data.Dataset.range(len(places)).shuffle(len(places), seed)
    return mapped_with_seeds(order.batch(rows, drop_remainder=True), make_batch, seed)


def _recency(moments: Array, half_life: float) -> Array:
    """Each click's weight. `half_life` is a share of the log's clicks; 0 weights all alike."""
    if not half_life:
        return np.ones(len(moments))
    age = 1 - moments / moments.max()
    return np.asarray(OLDEST_WEIGHT + 0.5 ** (age / half_life))
