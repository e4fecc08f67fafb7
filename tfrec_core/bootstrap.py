"""How much of a test figure is chance.

The examples of one session are alike, so whole sessions, or users, are drawn.
"""

from collections.abc import Mapping

import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError

RESAMPLES = 2000
MIN_SESSIONS = 20
"""From fewer, the resamples are too much alike to say what chance can do."""
Sums = Mapping[str, Array]


def intervals(sums: Sums) -> dict[str, list[float]]:
    """The 95% bootstrap interval of each metric in a run's `session_sums`."""
    names = [name for name in sums if name != "examples"]
    columns = np.array([sums[name] for name in ("examples", *names)], float)
    rng, count = np.random.default_rng(0), columns.shape[1]
    draws = (np.bincount(rng.integers(count, size=count), None, count) for _ in range(RESAMPLES))
    totals = np.array([columns @ times for times in draws])
    bounds = np.quantile(totals[:, 1:] / totals[:, :1], [0.025, 0.975], axis=0)
    return dict(zip(names, bounds.T.tolist(), strict=True))


def verdict(models: Mapping[str, Sums], metric: str = "recall@20") -> str:
    """Whether the best model's lead over the next is beyond chance, given their `session_sums`."""
    ranked = sorted(models, key=lambda name: -models[name][metric].sum())
    if len(ranked) < 2:
        return f"There is no other model to compare {ranked[0]} with."
    first, second = ranked[:2]
    examples, leads = models[first]["examples"], _leads(models[first], models[second], metric)
    if not leads.any():
        return f"{first} and {second} are level on {metric}."
    lead = f"{first} leads {second} by {100 * leads.sum() / examples.sum():.2f} points of {metric}"
    if len(examples) < MIN_SESSIONS:
        return f"{lead}, but the test is too small to tell that from chance."
    low, high = intervals({"examples": examples, metric: leads})[metric]
    judgement = "is more than chance" if low > 0 else "may be chance"
    return f"{lead}, which {judgement} (95% interval: {100 * low:.2f} to {100 * high:.2f})."


def _leads(first: Sums, second: Sums, metric: str) -> Array:
    """Session by session, so that what is hard for both cancels out."""
    if not np.array_equal(first["examples"], second["examples"]):
        raise TfrecError("These models had different tests. Train them on the same logs.")
    return np.asarray(first[metric] - second[metric])
