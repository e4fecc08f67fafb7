"""Accuracy and reach into the tail (TailNet's section 3), summed as the lists stream by."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tfrec_core.arrays import PADDING, Array
from tfrec_core.examples import Batch
from tfrec_core.vocabulary import Vocabulary


class Outcomes(NamedTuple):
    """How a batch fared."""

    is_hit: Array  # [targets]
    figures: dict[str, Array]  # by metric, a value for each example that it applies to


class ListMetrics:
    """Running means over lists of length `k`. Its memory is one flag for each item."""

    def __init__(self, vocabulary: Vocabulary, k: int) -> None:
        self._k = k
        self._head_size = vocabulary.head_size
        self._shown = np.zeros(len(vocabulary), bool)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: defaultdict[str, int] = defaultdict(int)

    def update(self, lists: Array, batch: Batch) -> Outcomes:
        """Count a batch, given its `lists`: item indices `[histories, width]`, best first."""
        self._shown[lists[lists != PADDING]] = True
        ranks = self._ranks(lists, batch.owners[batch.examples], batch.targets)
        is_hit = ranks > 0

        def per_example(values: Array) -> Array:
            return np.bincount(batch.examples, values, len(batch.owners))

        def recalls(counted: Array) -> Array:
            possible = np.minimum(per_example(counted), self._k)
            return np.asarray(per_example(is_hit & counted)[possible > 0] / possible[possible > 0])

        reciprocal_ranks = np.zeros(len(batch.owners))
        np.maximum.at(reciprocal_ranks, batch.examples[is_hit], 1 / ranks[is_hit])
        possible = np.minimum(np.bincount(batch.examples), self._k)
        ideal_gains = np.cumsum(_gain(np.arange(1, possible.max() + 1)))[possible - 1]
        figures = {
            "recall": recalls(np.ones_like(is_hit)),
            "mrr": reciprocal_ranks,
            "ndcg": per_example(is_hit * _gain(ranks.clip(min=1))) / ideal_gains,
            "tail": np.sum(lists >= self._head_size, axis=1)[batch.owners] / self._k,  # equation 9
            "tail_recall": recalls(batch.targets >= self._head_size),
            "new_recall": recalls(batch.is_new),
        }
        for name, values in figures.items():
            self._sums[name] += float(values.sum())
            self._counts[name] += len(values)
        return Outcomes(is_hit, figures)

    def result(self) -> dict[str, float]:
        """Each metric as a fraction. A recall over no targets is 0."""
        figures = {name: total / max(self._counts[name], 1) for name, total in self._sums.items()}
        figures["coverage"] = float(self._shown.mean())  # equation 8
        figures["tail_coverage"] = float(self._shown[self._head_size :].mean())
        return {f"{name}@{self._k}": value for name, value in figures.items()}

    def _ranks(self, lists: Array, owners: Array, targets: Array) -> Array:
        """Each target's rank from 1, or 0 for a miss, without an `[targets, k]` array."""
        stride = len(self._shown) + 1
        keys = (np.arange(len(lists))[:, None] * stride + lists).ravel()
        wanted = owners * stride + targets
        order = np.argsort(keys)
        places = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
        found = (keys[places] == wanted) & (targets != PADDING)
        return np.where(found, places % lists.shape[1] + 1, 0)


def _gain(ranks: Array) -> Array:
    return np.asarray(1 / np.log2(ranks + 1))
