"""What is counted in a log, and not learned: which item follows which, and what is in fashion."""

from typing import Any

import numpy as np
from scipy import sparse

from tfrec_core.arrays import PADDING, Array, concatenated_ranges, is_first
from tfrec_core.sessions import Sessions
from tfrec_tail.pipeline import recency

MAX_CLICKS = 4_000_000
"""Of a longer log, only so many of the newest clicks are counted."""

SPAN = 8
BACKWARDS = 0.5
DOUBT = 10.0
"""An item's transitions add up to `n / (n + DOUBT)`, so a few sightings do not decide a list."""

TREND_CLICKS, TREND_SHARE = 4000, 0.005
"""A trend's half-life is so many clicks, or this share of the log if that is more."""
TREND_PRIOR = 2.0


def newest_known(log: Sessions, indices: Array) -> Sessions:
    """The clicks to count. `indices` is each id's place in the catalogue."""
    log = log.newest(MAX_CLICKS)
    return log.select(indices[log.codes] != PADDING)


def transitions(log: Sessions, items: Array, size: int, half_life: float) -> sparse.csr_array:
    """`[size, size]`: the chance that a column's item soon follows a row's.

    Two clicks up to `SPAN` apart count for one over their distance, and for less in reverse.

    Args:
        items: each click's place in the catalogue.
    """
    weights = recency(log.moment, log.moment.min(), log.moment.max(), half_life)
    counts: Any = sparse.csr_array((size, size), dtype=np.float32)
    for gap in range(1, SPAN + 1):
        is_pair = (log.session[gap:] == log.session[:-gap]) & (items[gap:] != items[:-gap])
        pairs = items[:-gap][is_pair], items[gap:][is_pair]
        counts = counts + sparse.csr_array((weights[gap:][is_pair] / gap, pairs), counts.shape)
    counts = counts + BACKWARDS * counts.T
    return sparse.csr_array(sparse.diags_array(1 / (counts.sum(axis=1) + DOUBT)) @ counts)


def trends(log: Sessions, items: Array, size: int, half_life: float) -> Array:
    """`[size]`: the log of an item's newest clicks, over as many as training leads one to expect.

    A session counts once for an item, so that one visitor cannot start a trend.
    """
    is_counted = is_first(log.pairs())
    items, moments = items[is_counted], log.moment[is_counted]
    first, last = moments.min(), moments.max()
    usual = np.bincount(items, recency(moments, first, last, half_life), size)
    ages = (last - moments) / max(TREND_CLICKS, TREND_SHARE * (last - first))
    newest = np.bincount(items, np.exp2(-ages), size)
    expected = usual * newest.sum() / usual.sum()
    return np.asarray(np.log((newest + TREND_PRIOR) / (expected + TREND_PRIOR)))


def largest(rows: sparse.csr_array, count: int) -> tuple[Array, Array]:
    """The columns and the values of each row's `count` largest entries, filled out with zeros."""
    order = np.lexsort((rows.indices, -rows.data, rows.tocoo().row))
    counts = np.minimum(np.diff(rows.indptr), count)
    kept = order[concatenated_ranges(rows.indptr[:-1], counts)]
    is_filled = np.arange(count) < counts[:, None]
    columns, values = np.zeros(is_filled.shape, np.int32), np.zeros(is_filled.shape, np.float32)
    columns[is_filled], values[is_filled] = rows.indices[kept], rows.data[kept]
    return columns, values
