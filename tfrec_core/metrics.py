"""TailNet's five metrics (section 3), tail recall and new recall, summed as the lists stream by."""

from collections import Counter

import numpy as np

from tfrec_core.arrays import PADDING, Array
from tfrec_core.vocabulary import Vocabulary


class NextItemMetrics:
    """Running totals over lists of length `k`. Its memory is one flag for each item."""

    def __init__(self, vocabulary: Vocabulary, k: int) -> None:
        self._k = k
        self._head_size = vocabulary.head_size
        self._shown = np.zeros(len(vocabulary), bool)
        self._totals: Counter[str] = Counter()
        self._reciprocal_ranks = 0.0

    def update(self, lists: Array, owners: Array, targets: Array, is_new: Array) -> None:
        """Count some examples. Those with the same history share a list.

        Args:
            lists: `[lists, width]` item indices, best first, padded with `PADDING`.
            owners: `[examples]`, the row of `lists` that each example was shown.
            targets: `[examples]`, the item that came next, or `PADDING` if it is unknown.
            is_new: `[examples]`, whether that item was not yet in the session.
        """
        ranks = self._ranks(lists, owners, targets)
        is_hit, is_tail = ranks > 0, targets >= self._head_size
        self._shown[lists[lists != PADDING]] = True
        self._reciprocal_ranks += float(np.sum(1 / ranks[is_hit]))
        self._totals.update(
            examples=len(targets),
            hits=int(is_hit.sum()),
            tail_targets=int(is_tail.sum()),
            tail_hits=int(is_hit[is_tail].sum()),
            new_targets=int(is_new.sum()),
            new_hits=int(is_hit[is_new].sum()),
            tail_places=int(np.sum(lists >= self._head_size, axis=1)[owners].sum()),
        )

    def result(self) -> dict[str, float]:
        """Each metric as a fraction. A recall over no targets is 0."""
        totals = self._totals
        fractions = {
            "recall": (totals["hits"], totals["examples"]),
            "mrr": (self._reciprocal_ranks, totals["examples"]),
            "coverage": (self._shown.mean(), 1),  # equation 8
            "tail_coverage": (self._shown[self._head_size :].mean(), 1),
            "tail": (totals["tail_places"], totals["examples"] * self._k),  # equation 9
            "tail_recall": (totals["tail_hits"], totals["tail_targets"]),
            "new_recall": (totals["new_hits"], totals["new_targets"]),
        }
        return {
            f"{name}@{self._k}": float(part / max(whole, 1))
            for name, (part, whole) in fractions.items()
        }

    def _ranks(self, lists: Array, owners: Array, targets: Array) -> Array:
        """Each target's rank from 1, or 0 for a miss, without an `[examples, k]` array."""
        stride = len(self._shown) + 1
        keys = (np.arange(len(lists))[:, None] * stride + lists).ravel()
        wanted = owners * stride + targets
        order = np.argsort(keys)
        places = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
        found = (keys[places] == wanted) & (targets != PADDING)
        return np.where(found, places % lists.shape[1] + 1, 0)
