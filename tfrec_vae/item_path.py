"""The VAE's second path, for the links between particular items that a short code cannot hold."""

import keras
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_vae.item_to_item import soft_log

LINKS_AT_ONCE = 2**22
"""Bounds the memory that a batch of long histories takes."""


class ItemPath(keras.layers.Layer):
    """Each item's strongest `links` to other items, and their `share` of every probability."""

    def __init__(self, items: int, links: int) -> None:
        super().__init__()
        fixed = {"initializer": "zeros", "trainable": False}
        self.targets = self.add_weight((items, links), dtype="int32", name="targets", **fixed)
        self.strengths = self.add_weight((items, links), name="strengths", **fixed)
        self.share = self.add_weight((), name="share", **fixed)
        self.built = True

    def blend(self, histories: tf.SparseTensor, scores: Tensor) -> Tensor:
        """Mix this path's estimates into the log-probabilities `scores`, `[batch, items]`."""
        items, links = self.targets.shape
        rows, sources = tf.unstack(tf.cast(histories.indices, tf.int32), 2, axis=1)
        step = max(LINKS_AT_ONCE // links, 1)

        def add_links(start: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
            part = slice(start, start + step)
            cells = tf.gather(self.targets.value, sources[part]) + rows[part, None] * items
            strengths = tf.gather(self.strengths.value, sources[part])
            sums = tf.raw_ops.DenseBincount(
                input=ops.ravel(cells), size=tf.size(total), weights=ops.ravel(strengths)
            )
            return start + step, total + self.share * tf.reshape(sums, tf.shape(total))

        _, total = tf.while_loop(
            lambda start, _: (start < tf.size(rows)) & (self.share > 0),
            add_links,
            (0, (1 - self.share) * ops.exp(scores)),
            parallel_iterations=1,
        )
        return soft_log(total)
