"""The VAE's second path, for the links between particular items that a short code cannot hold."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from keras import ops
from scipy import sparse

from tfrec_core.arrays import Tensor
from tfrec_vae.ease import ease_weights
from tfrec_vae.item_to_item import ItemToItem, gram, soft_log

SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0)
POPULARITY_EXPONENT = 0.1
"""Each weight is scaled by this power of its source's popularity over its target's."""


class ItemPath(ItemToItem):
    """EASE among the `size` most popular items, and its `share` of each of their probabilities."""

    def __init__(self, size: int) -> None:
        super().__init__(size, "Lower path_items, for example with --set path_items=5000.")
        self.share = self.add_weight(shape=(), initializer="zeros", trainable=False, name="share")

    def blend(self, histories: tf.SparseTensor, scores: Tensor) -> Tensor:
        """Mix this path's estimates into the log-probabilities `scores`, `[batch, items]`."""
        inside, outside = ops.exp(scores[:, : self.size]), ops.exp(scores[:, self.size :])
        inside += self.share * (self.estimate(histories) - inside)
        return soft_log(ops.concatenate([inside, outside], axis=1))

    def solver(self, positives: sparse.csr_array) -> Callable[[float], object]:
        """A function that sets the weights for a given `l2`.

        A long history counts for less, since its pairs of items say less. Each item's penalty also
        grows with its popularity, which is what dropout on the input would do.
        """
        lengths = np.maximum(positives.sum(axis=1), 1)
        user_weights = lengths**-0.5 * lengths.sum() / np.sum(lengths**0.5)
        positives = positives[:, : self.size]
        products = gram(sparse.csr_array(positives * np.sqrt(user_weights)[:, None]))
        counts = np.maximum(positives.sum(axis=0), 1)

        def solve(l2: float) -> None:
            weights = ease_weights(products, l2 + counts)
            weights *= counts[:, None] ** POPULARITY_EXPONENT
            weights /= counts**POPULARITY_EXPONENT
            self.matrix.assign(weights)

        return solve
