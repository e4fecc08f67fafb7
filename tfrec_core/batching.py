"""What the tf.data pipelines share: the size of a batch, and the last stage."""

from collections.abc import Callable

import tensorflow as tf

from tfrec_core.arrays import Tensor

GPU_FACTOR = 8
"""How many times larger than a CPU's a batch must be to keep a GPU busy."""
ENOUGH_STEPS = 150


def filling(size: int, examples: float, replicas: int) -> float:
    """A CPU's batch `size`, raised to fill every replica as long as an epoch has enough steps."""
    filled = size * replicas * (GPU_FACTOR if tf.config.get_visible_devices("GPU") else 1)
    return max(size, min(filled, examples / ENOUGH_STEPS))


def with_seeds(dataset: tf.data.Dataset, seed: int) -> tf.data.Dataset:
    """Each element beside a random int64, which is new in each epoch."""
    randoms = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    return tf.data.Dataset.zip(dataset, randoms)


def mapped_with_seeds(
    rows: tf.data.Dataset, make_batch: Callable[[Tensor, Tensor], dict[str, Tensor]], seed: int
) -> tf.data.Dataset:
    """`make_batch` of each element of `rows` and a random number."""
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread can take seconds to stop at the end of an epoch.
    batches = with_seeds(rows, seed).map(tf.autograph.experimental.do_not_convert(make_batch))
    return batches.prefetch(2).with_options(options)
