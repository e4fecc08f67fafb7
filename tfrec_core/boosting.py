"""The tail boost: what it adds to each item's score. `docs/tail.md` gives the reasons."""

import math

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Array, Tensor

TYPICAL = 1e-3
"""A tail item of this probability and of middling rarity is boosted alike under either rule."""
RELEVANCE = 0.25
"""The power of an item's probability in its bonus."""
RARITY = 1.6
"""The power of its exposure, against that one."""
_NEVER = -1e9


def boosted(scores: Tensor, boost: Tensor, is_tail: Tensor, rarity: Tensor | None = None) -> Tensor:
    """Log-probabilities `[batch, items]` after a `boost` `[batch]`.

    Without `rarity`, or below 0, the boost is added to every tail item's score. With it, a bonus
    is added to the item's probability. So tail items first take the places that were least likely
    to be clicked, in whichever lists those are.
    """
    boost, tail = boost[:, None], tf.cast(is_tail, tf.float32)
    if rarity is None:
        return scores + boost * tail
    gain = tf.where(boost > 0, boost + tf.math.log(-tf.math.expm1(-tf.abs(boost))), _NEVER)
    offsets = tf.where(is_tail, RELEVANCE * rarity + (1 - RELEVANCE) * math.log(TYPICAL), _NEVER)
    lift = tf.nn.softplus(gain + offsets - (1 - RELEVANCE) * scores)
    return scores + lift + tf.minimum(boost, 0) * tail


def rarity_of(exposure: Array, head_size: int) -> Array:
    """`[items]`: how far each item's log `exposure` is below the median tail item's, weighted."""
    floor, median = np.quantile(exposure[head_size:], [0.01, 0.5]).clip(min=1e-30)
    return np.asarray(RARITY * np.log(median / np.maximum(exposure, floor)), np.float32)
