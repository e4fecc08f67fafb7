"""Scoring a model's lists, through the path that serves it."""

from collections.abc import Sequence

import numpy as np

from tfrec_core.examples import Examples
from tfrec_core.histories import read_for
from tfrec_core.metrics import ListMetrics
from tfrec_core.popularity import Popularity
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.requests import IdLists, Request, check_options
from tfrec_core.sessions import Sessions

REPORTED = ("recall", "mrr", "coverage", "tail_coverage", "tail", "tail_recall", "new_recall")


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
    return measure(model, log, [*(f"{name}@{k}" for name in REPORTED), *log.deeper], tail_boost)


def compare(model: Recommender, examples: Examples) -> dict[str, dict[str, float]]:
    """The metrics of the `model`, of its parts, and of `popularity`."""
    models = {"model": model, **model.parts(), "popularity": Popularity(model.vocabulary)}
    return {name: evaluate(each, examples) for name, each in models.items()}


def measure(
    model: Recommender, examples: Examples, names: Sequence[str], tail_boost: float = 0.0
) -> dict[str, float]:
    """The metrics with these names, such as `ndcg@100`."""
    lengths = sorted({int(name.partition("@")[2]) for name in names})
    figures: dict[str, float] = {}
    # Under a head quota, a short list is not the top of a long one.
    for together in [[k] for k in lengths] if model.head_quota else [lengths]:
        figures |= _all_at(together, model, examples, tail_boost)
    return {name: figures[name] for name in names}


def _all_at(
    lengths: list[int], model: Recommender, examples: Examples, tail_boost: float
) -> dict[str, float]:
    vocabulary, ranker = model.vocabulary, model.ranker
    metrics = {k: ListMetrics(vocabulary, k) for k in lengths}
    width = min(max(lengths), len(vocabulary))
    for batch in examples.batches(vocabulary, model.max_length, ranker.batch_size):
        history = IdLists(batch.rows.astype(np.int32), vocabulary.ids[batch.clicks])
        request = Request.uniform(history, batch.size, width, tail_boost, examples.exclude_seen)
        lists = ranker.compiled(request).indices.numpy()
        for k, each in metrics.items():
            each.update(lists[:, :k], batch)
    return {name: value for each in metrics.values() for name, value in each.result().items()}
