"""The ranking path for Python callers: lists of ids in, a table out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tfrec_core.arrays import PADDING, Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import history_texts, one_filter_each
from tfrec_core.ranking import Ranker
from tfrec_core.requests import IdLists, Request, check_options
from tfrec_core.tables import list_table


def recommend(
    ranker: Ranker,
    histories: Iterable[Iterable[Any]],
    k: int,
    tail_boost: float,
    exclude: Iterable[Any] | None,
    allow: Iterable[Any] | None,
    exclude_seen: bool,
) -> pd.DataFrame:
    """See `Recommender.recommend`."""
    check_options(k, tail_boost)
    vocabulary, clicks = ranker.vocabulary, history_texts(histories)
    excluded = one_filter_each("exclude", exclude, len(clicks))
    allowed = one_filter_each("allow", allow, len(clicks))

    k = min(k, len(vocabulary))
    indices = np.empty((len(clicks), k), np.int32)
    scores = np.empty((len(clicks), k), np.float32)
    for start in range(0, len(clicks), ranker.batch_size):
        batch = slice(start, start + ranker.batch_size)
        history = IdLists.from_lists(clicks[batch])
        request = Request.uniform(history, len(clicks[batch]), k, tail_boost, exclude_seen)
        request = request._replace(
            exclude=IdLists.from_lists(excluded[batch]), allow=IdLists.from_lists(allowed[batch])
        )
        ranking = ranker.compiled(request)
        indices[batch], scores[batch] = ranking.indices, ranking.scores

    is_shown = indices != PADDING
    items = indices[is_shown]
    columns = {
        "item_id": vocabulary.ids[items],
        "score": scores[is_shown],
        "is_tail": items >= vocabulary.head_size,
    }
    return list_table(is_shown.sum(axis=1), columns)


def tail_preferences(ranker: Ranker, histories: Iterable[Iterable[Any]]) -> Array:
    """See `Recommender.tail_preference`."""
    clicks, values = history_texts(histories), [np.empty(0, np.float32)]
    for start in range(0, len(clicks), ranker.batch_size):
        batch = clicks[start : start + ranker.batch_size]
        request = Request.uniform(IdLists.from_lists(batch), len(batch), 1, 0.0, False)
        extras = ranker.compiled(request).extras
        if "tail_preference" not in extras:
            raise TfrecError(
                "This model has no preference mechanism. Train a neural session model with "
                "preference=true."
            )
        values.append(extras["tail_preference"].numpy())
    return np.concatenate(values)
