"""Where a model's test figures come from: which list lengths, which items, and which histories."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrec_core.arrays import PADDING, Array
from tfrec_core.examples import Batch, Examples
from tfrec_core.metrics import Outcomes
from tfrec_core.vocabulary import Vocabulary

K = 20
LIST_LENGTHS = (1, 2, 5, 10, 15, K)
BY_K = ("recall", "mrr", "coverage", "tail_coverage", "tail")
BY_HISTORY = ("recall", "mrr", "tail")
SHORTEST_HISTORIES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
"""Where each band of history lengths begins."""
TOP_SHARE = 0.01
Rows = list[dict[str, Any]]


class Breakdown:
    """Keeps each example's outcome as the lists stream by, and then groups them."""

    def __init__(self, vocabulary: Vocabulary, examples: Examples) -> None:
        self._examples = examples
        self._values: defaultdict[str, Array] = defaultdict(lambda: np.zeros(len(examples)))
        self._groups, self._group_starts = _popularity_groups(vocabulary)
        self._targets = np.zeros(len(self._groups), int)
        self._hits = np.zeros(len(self._groups), int)
        self._kept = {*(f"{name}@{K}" for name in BY_HISTORY), *examples.watched}

    def update(self, outcomes: Mapping[int, Outcomes], batch: Batch) -> None:
        """Count a batch, given its outcomes for each length of list."""
        for name in self._kept:
            metric, _, k = name.partition("@")
            self._values[name][batch.numbers] = outcomes[int(k)].figures[metric]
        groups = np.searchsorted(self._group_starts, batch.targets, side="right") - 1
        groups[batch.targets == PADDING] = len(self._groups) - 1
        np.add.at(self._targets, groups, 1)
        np.add.at(self._hits, groups, outcomes[K].is_hit)

    def tables(self, figures: Mapping[str, float]) -> dict[str, Rows]:
        """The `breakdown` of `metrics.json`, given the figures at each of `LIST_LENGTHS`."""
        by_k = [{"k": k} | {name: figures[f"{name}@{k}"] for name in BY_K} for k in LIST_LENGTHS]
        return {
            "by_k": by_k,
            "by_popularity": self._by_popularity(),
            "by_history_length": self._by_history_length(),
        }

    def session_sums(self) -> dict[str, Array]:
        """`[sessions]`: the number of `examples` in each session or user, and each metric's sum."""
        sessions = np.unique(self._examples.session_numbers, return_inverse=True)[1]
        sums = {name: np.bincount(sessions, self._values[name]) for name in sorted(self._values)}
        return {"examples": np.bincount(sessions), **sums}

    def _by_popularity(self) -> Rows:
        return [
            {"group": group, "targets": int(targets), "recall": float(hits / targets)}
            for group, targets, hits in zip(self._groups, self._targets, self._hits, strict=True)
            if targets
        ]

    def _by_history_length(self) -> Rows:
        bands = np.searchsorted(SHORTEST_HISTORIES, self._examples.history_lengths, "right") - 1
        return [
            {"group": _band_name(SHORTEST_HISTORIES[band:]), "examples": int(np.sum(bands == band))}
            | {
                name: float(self._values[f"{name}@{K}"][bands == band].mean())
                for name in BY_HISTORY
            }
            for band in np.unique(bands)
        ]


def _popularity_groups(vocabulary: Vocabulary) -> tuple[list[str], list[int]]:
    """The groups' names, with `unknown` last, and the first item of each of the others."""
    head, tail = vocabulary.head_size, len(vocabulary) - vocabulary.head_size
    top = int(TOP_SHARE * len(vocabulary))
    starts = {f"top {TOP_SHARE:.0%}": 0, "rest of head": top} if 0 < top < head else {"head": 0}
    for third, name in enumerate(("near tail", "middle tail", "far tail")):
        starts[name] = head + -(-third * tail // 3)
    return [*starts, "unknown"], list(starts.values())


def _band_name(starts: Sequence[int]) -> str:
    """That of the first of these bands."""
    if len(starts) == 1:
        return f"{starts[0]}+"
    first, last = starts[0], starts[1] - 1
    return str(first) if first == last else f"{first}\N{EN DASH}{last}"
