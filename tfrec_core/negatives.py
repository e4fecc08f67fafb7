"""The items that stand in for the whole catalogue in one batch's softmax."""

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.vocabulary import Vocabulary

_ONE = 2**20  # Chances are whole multiples of 1 / _ONE, so their running sum is exact.


class NegativeSampler:
    """Draws distinct items by √popularity: half from the head, if it has so many, then the tail.

    The draw is systematic: the items' chances are laid end to end, and a comb with teeth one
    apart is dropped on them. A catalogue no larger than `size` is taken whole.

    Attributes:
        size: the number of items in a draw.
        head_size: how many of them are head items. They come first.
        log_chances: `[items]`, the log of each item's chance of being in a draw.
    """

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        head, tail = np.split(np.sqrt(vocabulary.counts), [vocabulary.head_size])
        self.size = min(size, len(vocabulary))
        self.head_size = min(len(head), max(self.size // 2, self.size - len(tail)))
        ends = [
            _running_chances(head, self.head_size),
            _running_chances(tail, self.size - self.head_size),
        ]
        self._ends = np.concatenate([ends[0], ends[0][-1] + ends[1]])
        self.log_chances = np.log(np.diff(self._ends, prepend=0) / _ONE).astype(np.float32)

    def draw(self, random: Tensor) -> tuple[Tensor, Tensor]:
        """`[size]` rising item indices and their `log_chances`, for a random int64."""
        teeth = tf.range(self.size, dtype=tf.int64) * _ONE + random % _ONE
        items = tf.ensure_shape(tf.searchsorted(self._ends, teeth, side="right"), [self.size])
        return items, tf.gather(self.log_chances, items)


def slots(negatives: Tensor, items: Tensor) -> Tensor:
    """Where each of `items` is among the rising `negatives`, or `PADDING`."""
    flat = tf.reshape(items, [-1])
    places = tf.minimum(tf.searchsorted(negatives, flat), tf.size(negatives) - 1)
    return tf.reshape(
        tf.where(tf.gather(negatives, places) == flat, places, PADDING), tf.shape(items)
    )


def _running_chances(weights: Array, draws: int) -> Array:
    """The running sum of chances that follow the falling `weights`, stop at 1 and total `draws`."""
    certain = np.arange(draws)
    remaining_weight = np.cumsum(weights[::-1])[::-1][:draws]
    scale = np.max((draws - certain) / remaining_weight)
    chances = np.clip(np.floor(weights * scale * _ONE), 1, _ONE).astype(np.int64)
    # Rounding left the total a little off. The last items that have room take the difference.
    missing = draws * _ONE - chances.sum()
    room = (_ONE - chances if missing > 0 else chances - 1)[::-1]
    taken = np.diff(np.minimum(np.cumsum(room), abs(missing)), prepend=0)[::-1]
    return np.asarray(np.cumsum(chances + np.sign(missing) * taken))
