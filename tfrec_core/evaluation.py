"""Scoring a model's lists, through the path that serves it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
AT_ONCE = 2
"""Batches that are ranked side by side, since many of their ops use only one core."""
MakeRequest = Callable[[int, float], Request]


class Findings(NamedTuple):
    """What one pass over a test shows of a model."""

    figures: dict[str, float]  # those of `evaluate`
    breakdown: dict[str, Rows]
    session_sums: dict[str, Array]


def evaluate(
    model: Recommender,
    log: Source | Sessions | Examples,
    k: int = 20,
    tail_boost: float | None = None,
) -> dict[str, float]:
    """Rank the whole catalogue for every prefix, or every user, of `log`.

    A user's targets are a fifth of their positives. An unknown target is a miss. The boost is by
    default the model's own.

    Returns:
        `recall@k`, `mrr@k`, `coverage@k`, `tail_coverage@k`, `tail@k`, `tail_recall@k` and
        `new_recall@k`, and for users `recall@50` and `ndcg@100`, as fractions.
    """
    tail_boost = model.boost_or_own(tail_boost)
    check_options(k, tail_boost)
    examples = examples_of(log, model)
    return measure(model, examples, _reported(examples, k), tail_boost)


def examples_of(log: Source | Sessions | Examples, model: Recommender) -> Examples:
    """What `model` can be asked about `log`."""
    if isinstance(log, Examples):
        return log
    return Examples.of_log(read_for(model.config, log), model.vocabulary.ids)


def compare(model: Recommender, examples: Examples) -> dict[str, dict[str, float]]:
    """The metrics of the `model`, its parts, `popularity` and, if it has a boost, `unboosted`."""
    return {name: evaluate(each, examples, K, boost) for name, each, boost in _rivals(model)}


def examine(model: Recommender, examples: Examples) -> dict[str, Findings]:
    """As `compare`, and where each one's figures come from."""
    return {name: _findings(each, examples, boost) for name, each, boost in _rivals(model)}


def measure(
    model: Recommender, examples: Examples, names: Sequence[str], tail_boost: float = 0.0
) -> dict[str, float]:
    """The metrics with these names, such as `ndcg@100`."""
    figures = _all_at(_lengths_in(names), model, examples, tail_boost)
    return {name: figures[name] for name in names}


def answers[Answer](
    model: Recommender, examples: Examples, answer: Callable[[Batch, MakeRequest], Answer]
) -> Iterator[Answer]:
    """`answer` for each batch, in order, given what makes its request from a `k` and a boost."""
    vocabulary = model.vocabulary

    def answered(batch: Batch) -> Answer:
        history = IdLists(batch.rows.astype(np.int32), vocabulary.ids[batch.clicks])
        request = partial(Request.uniform, history, batch.size, exclude_seen=examples.exclude_seen)
        return answer(batch, request)

    batches = examples.batches(vocabulary, model.max_length, model.ranker.batch_size)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(answered, batches, buffersize=2 * AT_ONCE)


def _rivals(model: Recommender) -> Iterator[tuple[str, Recommender, float]]:
    for name, each in {"model": model, **model.parts()}.items():
        yield name, each, model.config.tail_boost
    if model.config.tail_boost:
        yield "unboosted", model, 0.0
    yield "popularity", Popularity(model.vocabulary), 0.0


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
    rank = ranker.compiled

    def lists_of(batch: Batch, request: MakeRequest) -> tuple[Batch, dict[int, Array]]:
        widths = set(cut_from.values())
        lists = {width: rank(request(width, tail_boost)).indices.numpy() for width in widths}
        return batch, {k: lists[width][:, :k] for k, width in cut_from.items()}

    return answers(model, examples, lists_of)
