"""Item-KNN: Sarwar et al., WWW 2001, as Hidasi et al. (2016) apply it to sessions."""

from typing import Any

import keras
import numpy as np
from keras import ops
from pydantic import Field
from scipy import sparse

from tfrec_core.arrays import PADDING, Array, Tensor
from tfrec_core.config import Config
from tfrec_core.recommender import Recommender, Score
from tfrec_core.room import require_catalogue
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail.baselines.s_pop import votes_over
from tfrec_tail.counting import largest

POPULARITY_WEIGHT = 1e-4
"""Popular items fill a list once the neighbours run out."""
ROWS_AT_ONCE = 256


class ItemKNNConfig(Config):
    neighbours: int = Field(100, ge=1, le=2000)
    shrinkage: float = Field(20.0, ge=0)
    alpha: float = Field(0.5, ge=0, le=1)


@keras.saving.register_keras_serializable("tfrec")
class ItemKNN(Recommender):
    """The items that share the most sessions with the last click. `fit` counts them afresh.

    Two items' likeness is their shared sessions over `(n_i + shrinkage)^(1 − alpha)` and
    `(n_j + shrinkage)^alpha`, where `n` counts an item's own: by default, a damped cosine.
    """

    config_class = ItemKNNConfig
    config: ItemKNNConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        shape = (len(vocabulary), min(self.config.neighbours, len(vocabulary)))
        fixed = {"shape": shape, "initializer": "zeros", "trainable": False}
        self.targets = self.add_weight(dtype="int32", name="targets", **fixed)
        self.likeness = self.add_weight(name="likeness", **fixed)
        self.built = True

    @classmethod
    def require_room(cls, items: int, config: ItemKNNConfig) -> None:
        require_catalogue(items, 2 * 3 * config.neighbours, "neighbours")  # 3 copies of 2 tables

    @property
    def max_length(self) -> int:
        return 1

    def call(self, history: Tensor) -> dict[str, Tensor]:
        last = ops.maximum(history[:, -1], 0)
        prior = POPULARITY_WEIGHT * np.exp(self.vocabulary.log_popularity())
        return votes_over(prior, ops.take(self.targets, last, 0), ops.take(self.likeness, last, 0))

    def log_specific_weights(self) -> list[keras.Variable]:
        return [self.targets, self.likeness]

    def solve(self, log: Sessions, score: Score | None = None) -> None:
        config, indices = self.config, self.vocabulary.indices(log.ids)
        visits = sparse.hstack([self._visits(part, indices) for part in log.parts()], format="csr")
        damped = np.maximum(visits.sum(axis=1), 1) + config.shrinkage
        sources = sparse.csr_array(sparse.diags_array(damped ** (config.alpha - 1)) @ visits)
        others = sparse.csr_array(visits.T @ sparse.diags_array(damped**-config.alpha))

        targets, likeness = (np.zeros(w.shape, w.dtype) for w in (self.targets, self.likeness))
        for start in range(0, len(targets), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            block = sources[rows] @ others
            block.data[block.indices == start + block.tocoo().row] = 0  # not its own neighbour
            targets[rows], likeness[rows] = largest(block, targets.shape[1])
        self.targets.assign(targets)
        self.likeness.assign(likeness)

    def _visits(self, log: Sessions, indices: Array) -> sparse.csr_array:
        """Bool `[items, sessions]`."""
        items = indices[log.codes]
        known, shape = items != PADDING, (len(self.vocabulary), log.session.max(initial=0) + 1)
        return sparse.csr_array((known[known], (items[known], log.session[known])), shape)
