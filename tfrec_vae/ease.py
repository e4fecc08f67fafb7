"""EASE: Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019."""

from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg, sparse

from tfrec_core.arrays import Array, Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Score
from tfrec_core.sessions import Sessions
from tfrec_core.settling import settle
from tfrec_core.vocabulary import Vocabulary
from tfrec_vae.config import ItemToItemConfig
from tfrec_vae.history_model import HistoryModel, sum_rows
from tfrec_vae.item_to_item import gram, require_memory, soft_log

L2_CANDIDATES = tuple(200 * 2.0**power for power in range(-7, 8))
COPIES = 6
"""How many items × items matrices a run holds at its peak."""


@keras.saving.register_keras_serializable("tfrec")
class EASE(HistoryModel):
    """Each item as a ridge regression on all the others. `fit` solves for it in one step."""

    config_class: ClassVar[type[ItemToItemConfig]] = ItemToItemConfig
    config: ItemToItemConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        size = len(vocabulary)
        self.pairs = self.add_weight((size, size), "zeros", trainable=False, name="pairs")
        self.built = True

    @classmethod
    def require_room(cls, items: int, config: ItemToItemConfig) -> None:
        advice = "Drop the rarest items with --min-item-clicks, or use --model vae."
        require_memory(items, COPIES, advice)

    def score(self, histories: tf.SparseTensor) -> Tensor:
        return soft_log(sum_rows(histories, self.pairs))

    def log_specific_weights(self) -> list[keras.Variable]:
        return [self.pairs]

    def solve(self, log: Sessions, score: Score | None = None) -> None:
        if self.is_fragment(log) and self.pairs.numpy().any():
            raise TfrecError(
                f"{type(self).__name__} is solved afresh from each log, so this small one would "
                "erase what it knows. Give fit the old rows together with the new."
            )
        self._solve(self.positives(log), score)

    def _solve(self, positives: sparse.csr_array, score: Score | None) -> None:
        products = gram(positives)

        def apply(l2: float) -> None:
            self.pairs.assign(ease_weights(products, l2))

        settle(self, "l2", L2_CANDIDATES, apply, score)


def ease_weights(products: Array, l2: float) -> Array:
    """The `B` with a zero diagonal that minimises `‖X − XB‖² + l2 ‖B‖²`, given `XᵀX`."""
    products = products.copy()
    products[np.diag_indices_from(products)] += l2
    # The transpose is the same matrix, in the order that lets LAPACK work in place.
    inverse = linalg.inv(products.T, overwrite_a=True, check_finite=False, assume_a="pos").T
    inverse /= -inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return np.asarray(inverse)
