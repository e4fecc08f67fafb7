"""cSLIM: Ning and Karypis, "Sparse Linear Methods with Side Information", RecSys 2012."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Score
from tfrec_core.settling import middle, settle
from tfrec_vae.config import SlimConfig
from tfrec_vae.ease import EASE, L2_CANDIDATES
from tfrec_vae.item_to_item import BLOCK, gram

FEATURE_WEIGHTS = (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
MAX_SWEEPS = 30
MAX_THREADS = 4


@keras.saving.register_keras_serializable("tfrec")
class CSLIM(EASE):
    """EASE's regression with sparse, positive weights, which must explain item features too.

    Without `item_features` it is SLIM.
    """

    config_class = SlimConfig
    config: SlimConfig

    def _solve(self, positives: sparse.csr_array, score: Score | None) -> None:
        features = self._features()

        @lru_cache(maxsize=1)
        def apply(l2: float, feature_weight: float) -> None:
            products = gram(sparse.vstack([positives, feature_weight**0.5 * features], "csr"))
            self.pairs.assign(slim_weights(products, self.config.l1, l2).toarray())

        first_weight = self.config.feature_weight
        if first_weight is None:
            first_weight = middle(FEATURE_WEIGHTS)
        l2 = settle(self, "l2", L2_CANDIDATES, lambda l2: apply(l2, first_weight), score)
        if features.nnz:
            settle(self, "feature_weight", FEATURE_WEIGHTS, lambda weight: apply(l2, weight), score)

    def _features(self) -> sparse.csr_array:
        """`[features, items]`. To the regression, a feature is a user who likes all its items."""
        holders = self.config.item_features.values()
        items = self.vocabulary.indices([item for ids in holders for item in ids])
        matrix = self.item_sets(items, np.array([len(ids) for ids in holders], int))
        if holders and not matrix.nnz:
            raise TfrecError(
                "The item features share no item with the log, which has ids like "
                f"{self.vocabulary.ids[0]!r}. Check the item column of --item-features."
            )
        return matrix

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "item_features": self.config.item_features}


def slim_weights(
    products: Array, l1: float, l2: float | Array, tolerance: float = 0.02
) -> sparse.csr_array:
    """The `W ≥ 0` with a zero diagonal that minimises `½‖X − XW‖² + l1 ‖W‖₁ + ½ l2 ‖W‖²`.

    This is coordinate descent on all the items' regressions at once, a row of `W` at a time.

    Args:
        products: `XᵀX`.
        l2: one penalty, or one for each row.
        tolerance: stop once a sweep moves the weights by less than this share of their sum.
    """
    curvatures = products.diagonal() + np.float32(l2)
    starts = range(0, len(products), BLOCK)
    blocks = [sparse.csr_array(products[at : at + BLOCK].shape, dtype="f") for at in starts]
    for _ in range(MAX_SWEEPS):
        moved = 0.0
        for number, start in enumerate(starts):
            own = products[start : start + BLOCK]
            residuals = own - _multiply(own, sparse.vstack(blocks)) - l1
            rows = blocks[number].toarray()
            changes = np.zeros_like(rows)
            for row, item in enumerate(range(start, start + len(rows))):
                residual = residuals[row] - own[row, start:item] @ changes[:row]
                best = np.maximum(residual + own[row, item] * rows[row], 0) / curvatures[item]
                best[item] = 0
                changes[row], rows[row] = best - rows[row], best
            blocks[number] = sparse.csr_array(rows)
            moved += np.abs(changes).sum()
        if moved <= tolerance * sum(block.sum() for block in blocks):
            break
    return sparse.csr_array(sparse.vstack(blocks))


def _multiply(rows: Array, weights: Any) -> Array:
    """`rows @ weights`, in threads, since SciPy's sparse product uses one core."""
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        return np.vstack(list(pool.map(lambda part: part @ weights, np.array_split(rows, threads))))
