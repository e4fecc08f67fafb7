"""The session protocol from end to end: split, train, measure, and learn from the rest."""

from collections.abc import Mapping
from typing import Any

import keras
from rich.console import Console

from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import Examples, evaluate
from tfrec_core.popularity import Popularity
from tfrec_core.recommender import Recommender
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions
from tfrec_core.sources import Source
from tfrec_core.splitting import drop_rare_items, period_starts
from tfrec_core.training import catch_up, fit_until_best

VALIDATION_SAMPLE = 10_000
"""The examples that are scored after each epoch. The reported figures use all of them."""


def train(
    model_class: type[Recommender],
    log: Source | Sessions,
    test: Source | Sessions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    min_item_clicks: int = 1,
    console: Console | None = None,
) -> Run:
    """Do what `tfrec fit` does, short of writing the run folder.

    Args:
        model_class: such as `TailNet`.
        log: a DataFrame or a file. The returned model has learned from all of it.
        test: sessions to test that model on. Without them, the newest period of `log` is the
            test, and is scored just before the model learns from it.
        settings: the model's settings.
        epochs: how many to run; by default validation decides. The best one is kept.
        seed: the same seed repeats a run on the same machine.
        min_item_clicks: drop the items of `log` that have fewer clicks.
        console: where to show progress; by default, standard error.
    """
    if epochs is not None and epochs < 1:
        raise TfrecError(f"epochs is {epochs}. Give 1 or more, or let validation choose.")
    console = console or Console(stderr=True)
    as_read = Sessions.read(log)
    sessions = drop_rare_items(as_read, min_item_clicks)
    if test is None:
        validation_start, test_start = period_starts(sessions, 2)
        before_test, test_examples = (
            sessions.before(test_start),
            Examples.since(sessions, test_start),
        )
    else:
        [validation_start] = period_starts(sessions, 1)
        before_test, test_examples = sessions, Examples.of_log(test, sessions.ids)
    training = sessions.before(validation_start)
    validation_examples = Examples.since(before_test, validation_start)
    sample = validation_examples.sample(VALIDATION_SAMPLE)

    keras.utils.set_random_seed(seed)
    first = model_class.for_log(training, **(settings or {}))
    history, best_epoch = fit_until_best(
        first, training, lambda: _accuracy(first, sample), epochs, console
    )
    validation, popular_validation = _beside_popularity(first, validation_examples)
    model = catch_up(first, before_test, validation_start, console)
    tested, popular_tested = _beside_popularity(model, test_examples)
    unknown_targets = test_examples.unknown_targets(model.vocabulary)
    if test is None:
        model = catch_up(model, sessions, test_start, console)

    metrics = {
        "config": model.config.model_dump(),
        "protocol": {
            "task": "sessions",
            "seed": seed,
            "epochs": epochs,
            "min_item_clicks": min_item_clicks,
            "test_source": "newest period" if test is None else "separate log",
            "test_is_of_exported_model": test is not None,
        },
        "data": {
            **sessions.counts(),
            "rare_item_events_dropped": len(as_read.codes) - len(sessions.codes),
            "head_items": model.vocabulary.head_size,
            "training_examples": len(training.targets),
            "validation_examples": len(validation_examples),
            "test_examples": len(test_examples),
            "test_targets_unknown": unknown_targets,
        },
        "epoch_seconds": [epoch.pop("seconds") for epoch in history],
        "history": history,
        "best_epoch": best_epoch,
        "validation": validation,
        "test": tested,
        "popularity": {"validation": popular_validation, "test": popular_tested},
    }
    return Run(model, metrics)


def _accuracy(model: Recommender, examples: Examples) -> dict[str, float]:
    figures = evaluate(model, examples)
    return {name: figures[name] for name in ("recall@20", "mrr@20")}


def _beside_popularity(model: Recommender, examples: Examples) -> tuple[dict[str, float], ...]:
    return evaluate(model, examples), evaluate(Popularity(model.vocabulary), examples)
