"""The long tail as a dial: what each boost buys and costs, and which one gives what was asked."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from tfrec_core.breakdown import K
from tfrec_core.evaluation import REPORTED, answers, examples_of
from tfrec_core.examples import Batch, Examples
from tfrec_core.goal import Goal
from tfrec_core.metrics import ListMetrics
from tfrec_core.ranking import Shortlist
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.sessions import Sessions

BOOSTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0, 20.0)
GENTLE_BOOSTS = (0.001, 0.003, 0.01, 0.03, 0.1)
"""A model with flat scores needs these too: the first of the others takes it a `LEAP` or more."""
LEAP = 0.1
NEARLY_ALL = 0.95
"""The frontier ends once lists have this much tail."""
WIDEST_BOOST = 32.0
Point = dict[str, float]


class Sweep:
    """A model's lists for some examples at any boost, from one scoring pass."""

    def __init__(self, model: Recommender, examples: Examples) -> None:
        self._ranker, self._k = model.ranker, min(K, len(model.vocabulary))
        shortlist = self._ranker.compiled_shortlist
        found = answers(model, examples, lambda batch, ask: (batch, shortlist(ask(self._k, 0.0))))
        batches, shortlists = zip(*found, strict=True)
        self._batch = Batch.joined(list(batches))
        self._shortlist = Shortlist(*map(np.concatenate, zip(*shortlists, strict=True)))
        self._points: dict[float, Point] = {}

    def at(self, boost: float) -> Point:
        """The metrics at 20, beside the `tail_boost`."""
        if boost not in self._points:
            metrics = ListMetrics(self._ranker.vocabulary, K)
            metrics.update(self._ranker.choose(self._shortlist, self._k, boost), self._batch)
            figures, names = metrics.result(), [f"{name}@{K}" for name in REPORTED]
            self._points[boost] = {"tail_boost": boost} | {name: figures[name] for name in names}
        return self._points[boost]

    def frontier(self) -> list[Point]:
        """The metrics at rising boosts."""
        points, is_flat = [], self._share(BOOSTS[1]) - self._share(0.0) > LEAP
        for boost in sorted(BOOSTS + GENTLE_BOOSTS * is_flat):
            points.append(self.at(boost))
            if self._share(boost) >= NEARLY_ALL:
                break
        return points

    def boost_for_share(self, share: float) -> float:
        """The boost that comes nearest to this share of tail items."""
        boosts = [-WIDEST_BOOST, -8.0, -2.0] if share < self._share(0.0) else []
        ends = _turning([*boosts, *BOOSTS, WIDEST_BOOST], lambda boost: self._share(boost) < share)
        return min(ends, key=lambda boost: abs(self._share(boost) - share))

    def boost_for_loss(self, loss: float) -> float:
        """The largest boost that lowers recall by at most this fraction."""
        # Less one standard error, so that the limit is likely to hold on other sessions too.
        allowed = max(loss - math.sqrt(loss / len(self._batch.owners)), 0)
        lowest = self.at(0.0)[f"recall@{K}"] - allowed
        boosts = [point["tail_boost"] for point in self.frontier()]
        return _turning(boosts, lambda boost: self.at(boost)[f"recall@{K}"] >= lowest)[0]

    def _share(self, boost: float) -> float:
        return self.at(boost)[f"tail@{K}"]


def frontier(model: Recommender, log: Source | Sessions | Examples) -> pd.DataFrame:
    """A row for each of some rising boosts: the `tail_boost`, and its metrics at 20 on `log`."""
    return pd.DataFrame(Sweep(model, examples_of(log, model)).frontier())


def set_dial(model: Recommender, examples: Examples, goal: Goal) -> list[Point]:
    """Give `model` the boost that meets any `goal` on `examples`, and return their frontier."""
    sweep = Sweep(model, examples)
    if goal.tail_share is not None:
        _set_boost(model, sweep.boost_for_share(goal.tail_share))
    if goal.max_recall_loss is not None:
        _set_boost(model, sweep.boost_for_loss(goal.max_recall_loss / 100))
    own = model.config.tail_boost
    below = [own / 2**halvings for halvings in range(5)] if own < 0 else []
    return [*map(sweep.at, below), *sweep.frontier()]


def keep_share(model: Recommender, examples: Examples, goal: Goal) -> None:
    """Set the boost again, once `model` has learned `examples` and drawn its tail afresh.

    A share depends on no target, so it can be measured on what the model has learned.
    """
    if goal.tail_share is not None:
        _set_boost(model, Sweep(model, examples.newest()).boost_for_share(goal.tail_share))


def _set_boost(model: Recommender, boost: float) -> None:
    model.config = model.config.model_copy(update={"tail_boost": boost})


def _turning(boosts: list[float], holds: Callable[[float], bool]) -> tuple[float, float]:
    """The boosts just before and after `holds` first fails, or an end of `boosts` twice.

    They have three significant figures.

    >>> _turning([0, 1, 2], lambda boost: boost < 1.3)
    (1.29, 1.3)
    """
    failing = next((place for place, boost in enumerate(boosts) if not holds(boost)), len(boosts))
    low, high = boosts[max(failing - 1, 0)], boosts[min(failing, len(boosts) - 1)]
    while high - low > 1e-5 and low < (middle := float(f"{(low + high) / 2:.3g}")) < high:
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low, high
