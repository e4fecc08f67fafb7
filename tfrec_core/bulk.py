"""A list for every session or user of a log."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array, run_starts
from tfrec_core.histories import sessions_or_users
from tfrec_core.reading import Log
from tfrec_core.runs import Run
from tfrec_core.tables import with_titles

ROWS_PER_TABLE = 200_000


def lists_for(
    run: Run,
    log: Log,
    k: int = 20,
    exclude: Sequence[str] = (),
    exclude_seen: bool | None = None,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """`Recommender.recommend` for each history in turn, as tables of a bounded size.

    An item that a user rated low is no part of their history, but it counts as seen.
    """
    assert log.names is not None
    model = run.model
    exclude_seen = model.excludes_seen(exclude_seen)
    liked = sessions_or_users(log, model.config.min_rating)
    everyone = log.owners[run_starts(log.owners)]
    size = max(ROWS_PER_TABLE // min(k, len(model.vocabulary)), 1)
    for start in range(0, len(everyone), size):
        owners = everyone[start : start + size]
        histories = _items_of(owners, liked.session, liked.codes, log.ids)
        excluded: Sequence[Any] = exclude
        if exclude_seen and log.ratings is not None:
            excluded = [
                [*exclude, *seen] for seen in _items_of(owners, log.owners, log.codes, log.ids)
            ]
        table = model.recommend(
            histories, k, exclude=excluded, exclude_seen=exclude_seen, **options
        )
        table.insert(0, log.owner_column, log.names[owners][table.pop("history")])
        yield with_titles(table, run.titles)


def _items_of(wanted: Array, owners: Array, codes: Array, ids: Array) -> list[list[str]]:
    starts, ends = np.searchsorted(owners, wanted), np.searchsorted(owners, wanted, "right")
    return [ids[codes[start:end]].tolist() for start, end in zip(starts, ends, strict=True)]
