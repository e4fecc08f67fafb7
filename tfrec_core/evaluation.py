"""Scoring a model's lists, through the path that serves it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.breakdown import LIST_LENGTHS, Breakdown, K, Rows
from tfrec_core.examples import Batch, Examples
from tfrec_core.histories import read_for
from tfrec_core.metrics import ListMetrics
from tfrec_core.popularity import Popularity
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.requests import IdLists, Request, check_options
from tfrec_core.sessions import Sessions

REPORTED = ("recall", "mrr", "coverage", "tail_coverage", "tail", "tail_recall", "new_recall")


class Findings(NamedTuple):
    """What one pass over a test shows of a model."""

    figures: dict[str, float]  # those of `evaluate`
    breakdown: dict[str, Rows]
    session_sums: dict[str, Array]


def evaluate(
    model: Recommender, log: Source | Sessions | Examples, k: int = 20, tail_boost: float = 0.0
) -> dict[str, float]:
    """Rank the whole catalogue for every prefix, or every user, of `log`.

    A user's targets are a fifth of their positives. An unknown target is a miss.

    Returns:
        `recall@k`, `mrr@k`, `coverage@k`, `tail_coverage@k`, `tail@k`, `tail_recall@k` and
        `new_recall@k`, and for users `recall@50` and `ndcg@100`, as fractions.
    """
    check_options(k, tail_boost)
    if not isinstance(log, Examples):
        log = Examples.of_log(read_for(model.config, log), model.vocabulary.ids)
    return measure(model, log, _reported(log, k), tail_boost)


def compare(
    model: Recommender, examples: Examples, tail_boost: float = 0.0
) -> dict[str, dict[str, float]]:
    """The metrics of the `model`, of its parts, and of `popularity`, which gets no boost."""
    rivals = _rivals(model, tail_boost).items()
    return {name: evaluate(each, examples, K, boost) for name, (each, boost) in rivals}


def examine(model: Recommender, examples: Examples, tail_boost: float = 0.0) -> dict[str, Findings]:
    """As `compare`, and where each one's figures come from."""
    rivals = _rivals(model, tail_boost).items()
    return {name: _findings(each, examples, boost) for name, (each, boost) in rivals}


def measure(
    model: Recommender, examples: Examples, names: Sequence[str], tail_boost: float = 0.0
) -> dict[str, float]:
    """The metrics with these names, such as `ndcg@100`."""
    figures = _all_at(_lengths_in(names), model, examples, tail_boost)
    return {name: figures[name] for name in names}


def _rivals(model: Recommender, tail_boost: float) -> dict[str, tuple[Recommender, float]]:
    own = {name: (each, tail_boost) for name, each in {"model": model, **model.parts()}.items()}
    return own | {"popularity": (Popularity(model.vocabulary), 0.0)}


def _reported(examples: Examples, k: int) -> list[str]:
    return [*(f"{name}@{k}" for name in REPORTED), *examples.deeper]


def _lengths_in(names: Sequence[str]) -> set[int]:
    return {int(name.partition("@")[2]) for name in names}


def _findings(model: Recommender, examples: Examples, tail_boost: float) -> Findings:
    names, breakdown = _reported(examples, K), Breakdown(model.vocabulary, examples)
    figures = _all_at(
        _lengths_in(names).union(LIST_LENGTHS), model, examples, tail_boost, breakdown
    )
    reported = {name: figures[name] for name in names}
    return Findings(reported, breakdown.tables(figures), breakdown.session_sums())


def _all_at(
    lengths: set[int],
    model: Recommender,
    examples: Examples,
    tail_boost: float,
    breakdown: Breakdown | None = None,
) -> dict[str, float]:
    metrics = {k: ListMetrics(model.vocabulary, k) for k in lengths}
    for batch, lists in _ranked(lengths, model, examples, tail_boost):
        outcomes = {k: each.update(lists[k], batch) for k, each in metrics.items()}
        if breakdown:
            breakdown.update(outcomes, batch)
    return {name: value for each in metrics.values() for name, value in each.result().items()}


def _ranked(
    lengths: set[int], model: Recommender, examples: Examples, tail_boost: float
) -> Iterator[tuple[Batch, dict[int, Array]]]:
    """Each batch, with its lists of each of these lengths."""
    vocabulary, ranker = model.vocabulary, model.ranker
    # Under a head quota, a short list is not the top of a long one.
    cut_from = {k: min(k if model.head_quota else max(lengths), len(vocabulary)) for k in lengths}
    for batch in examples.batches(vocabulary, model.max_length, ranker.batch_size):
        history = IdLists(batch.rows.astype(np.int32), vocabulary.ids[batch.clicks])
        lists = {}
        for width in set(cut_from.values()):
            request = Request.uniform(history, batch.size, width, tail_boost, examples.exclude_seen)
            lists[width] = ranker.compiled(request).indices.numpy()
        yield batch, {k: lists[width][:, :k] for k, width in cut_from.items()}
