"""The last stage of a tf.data pipeline."""

from collections.abc import Callable

import tensorflow as tf

from tfrec_core.arrays import Tensor


def mapped_with_seeds(
    rows: tf.data.Dataset, make_batch: Callable[[Tensor, Tensor], dict[str, Tensor]], seed: int
) -> tf.data.Dataset:
    """`make_batch` of each element of `rows` and a random number, which is new in each epoch."""
    randoms = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    batches = tf.data.Dataset.zip(rows, randoms)
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread can take seconds to stop at the end of an epoch.
    batches = batches.map(tf.autograph.experimental.do_not_convert(make_batch))
    return batches.prefetch(2).with_options(options)
