"""The ranking path for Python callers: lists of ids in, a table out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tfrec_core.arrays import PADDING
from tfrec_core.errors import TfrecError
from tfrec_core.ids import id_texts, is_id_list
from tfrec_core.ranking import Ranker
from tfrec_core.requests import IdLists, Request, check_options
from tfrec_core.vocabulary import Vocabulary


def recommend(
    ranker: Ranker,
    vocabulary: Vocabulary,
    histories: Iterable[Iterable[Any]],
    k: int,
    tail_boost: float,
    exclude: Iterable[Any] | None,
    allow: Iterable[Any] | None,
    exclude_seen: bool,
) -> pd.DataFrame:
    """See `Recommender.recommend`."""
    check_options(k, tail_boost)
    lists = list(histories)
    if not all(map(is_id_list, lists)):
        raise TfrecError('Give a list of histories, each a list of ids: [["tea", "jam"]].')
    clicks = [id_texts(history) for history in lists]
    excluded = _one_list_each("exclude", exclude, len(clicks))
    allowed = _one_list_each("allow", allow, len(clicks))
    if allow is not None:  # To the ranker, no ids would mean no restriction.
        allowed = [ids or [""] for ids in allowed]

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
        ranking = ranker.rank(request)
        indices[batch], scores[batch] = ranking.indices, ranking.scores

    rows, places = np.nonzero(indices != PADDING)
    items = indices[rows, places]
    return pd.DataFrame(
        {
            "history": rows,
            "rank": places + 1,
            "item_id": vocabulary.ids[items],
            "score": scores[rows, places],
            "is_tail": items >= vocabulary.head_size,
        }
    )


def _one_list_each(name: str, ids: Iterable[Any] | None, histories: int) -> list[list[str]]:
    """A filter is one list of ids for all the histories, or one list for each."""
    if ids is not None and (not is_id_list(ids) or isinstance(ids, pd.DataFrame)):
        raise TfrecError(f"{name} takes a list of ids, not a {type(ids).__name__}.")
    entries = [] if ids is None else list(ids)
    if not any(map(is_id_list, entries)):
        return [id_texts(entries)] * histories
    if len(entries) != histories:
        raise TfrecError(
            f"{name} has {len(entries)} entries for {histories} histories. Give one list of ids "
            "for all the histories, or one list for each."
        )
    return [id_texts(entry) for entry in entries]
