"""A second path, not in the paper, for the links between particular items that vectors blur."""

import keras
import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Tensor
from tfrec_tail.layers.base import HIDDEN
from tfrec_tail.output import safe_log

SHARES = (0.15, 0.3, 0.45, 0.6, 0.75)
SAYS = np.float32(0.7) ** np.arange(8, dtype=np.float32)[::-1]
"""The weights of a history's last clicks, as they vote for their successors."""


def successors(items: int) -> int:
    """How many each item keeps; fewer in a large catalogue. Stored models depend on this."""
    return min(items, int(np.clip(2**23 // items, 2, 32)))


class Transitions(keras.layers.Layer):
    """Each item's likeliest successors, and their chances. Both are counted, and not trained."""

    def __init__(self, items: int) -> None:
        super().__init__(dtype="float32")
        fixed = {"shape": (items, successors(items)), "initializer": "zeros", "trainable": False}
        self.targets = self.add_weight(dtype="int32", name="targets", **fixed)
        self.chances = self.add_weight(name="chances", **fixed)
        self.share = self.add_weight((), "zeros", trainable=False, name="share")
        self.built = True

    def blend(self, history: Tensor, logits: Tensor, total: Tensor) -> Tensor:
        """As `output.share_out`, but the votes of `history` go straight to their items.

        They add up to less than `share`, and the softmax gets the rest. A hidden item gets none.
        """
        # Only the voted places are worked on, since each pass over the catalogue is dear.
        (items, votes), batch, size = self._votes(history), tf.shape(history)[0], logits.shape[1]
        places = items + size * tf.range(batch)[:, None, None]
        places, owners = tf.unique(tf.reshape(places, [-1]))
        scores, rows = tf.reshape(tf.nn.log_softmax(logits), [-1]), places // size
        own = tf.gather(scores, places)
        votes = tf.math.unsorted_segment_sum(tf.reshape(votes, [-1]), owners, tf.size(places))
        votes = tf.where(own > HIDDEN / 2, votes, 0.0)
        left = 1 - tf.math.unsorted_segment_sum(votes, rows, batch)
        mixed = safe_log(tf.exp(own) + votes / tf.gather(left, rows))
        scores = tf.tensor_scatter_nd_update(scores, places[:, None], mixed)
        return tf.reshape(scores, [batch, size]) + safe_log(total * left[:, None])

    def _votes(self, history: Tensor) -> tuple[Tensor, Tensor]:
        """Items and the votes for them, each `[batch, voters, successors]`."""
        voters = tf.cast(history[:, -len(SAYS) :], tf.int32)
        says = tf.where(voters == PADDING, 0.0, tf.constant(SAYS)[-tf.shape(voters)[1] :])
        says *= self.share.value / tf.maximum(tf.reduce_sum(says, axis=1, keepdims=True), 1)
        voters = tf.maximum(voters, 0)
        votes = tf.gather(self.chances.value, voters) * says[:, :, None]
        return tf.gather(self.targets.value, voters), votes
