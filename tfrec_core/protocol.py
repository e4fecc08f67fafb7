"""A run from end to end: split, train, measure, and learn from the rest."""

import statistics
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import keras
from rich.console import Console

from tfrec_core.callbacks import figures_text
from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import evaluate, measure
from tfrec_core.examples import Examples
from tfrec_core.histories import Histories, read_for
from tfrec_core.popularity import Popularity
from tfrec_core.recommender import Recommender
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions
from tfrec_core.sources import Source
from tfrec_core.splitting import drop_rare_items, split
from tfrec_core.training import History, catch_up, fit_until_best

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
        test: a log to test that model on. Without one, part of `log` is the test, and is scored
            just before the model learns from it.
        settings: the model's settings, among them the `task`.
        epochs: how many to run; by default validation decides. The best one is kept.
        seed: the same seed repeats a run on the same machine.
        min_item_clicks: drop the items of `log` that have fewer clicks.
        console: where to show progress; by default, standard error.
    """
    if epochs is not None and epochs < 1:
        raise TfrecError(f"epochs is {epochs}. Give 1 or more, or let validation choose.")
    console = console or Console(stderr=True)
    settings = settings or {}
    config = model_class.config_for(log, settings)
    as_read = read_for(config, log)
    kept = drop_rare_items(as_read, min_item_clicks)
    model_class.require_room(kept.counts()["items"], config)
    training, held_out = split(kept, 2 if test is None else 1)
    validation = held_out[0]
    if test is None:
        test_examples = held_out[1].examples
    else:
        test_log = read_for(config, test)
        _require_unseen(test_log, as_read, console)
        test_examples = Examples.of_log(test_log, kept.ids)

    keras.utils.set_random_seed(seed)
    model = model_class.for_log(training, **settings)
    history, best_epoch, solve_seconds = _fit(model, training, validation.examples, epochs, console)
    validated = _figures(model, validation.examples)
    model = catch_up(model, validation.log, validation.is_new, console)
    tested = _figures(model, test_examples)
    unknown_targets = test_examples.unknown_targets(model.vocabulary)
    if test is None:
        model = catch_up(model, kept, held_out[1].is_new, console)

    own_part = "newest period" if config.task == "sessions" else "held-out users"
    metrics = {
        "config": model.config.model_dump(),
        "protocol": {
            "task": config.task,
            "seed": seed,
            "epochs": epochs,
            "min_item_clicks": min_item_clicks,
            "test_source": own_part if test is None else "separate log",
            "test_is_of_exported_model": test is not None,
        },
        "data": {
            **kept.counts(),
            "rare_item_events_dropped": len(as_read.codes) - len(kept.codes),
            "head_items": model.vocabulary.head_size,
            "training_examples": len(training.targets if config.task == "sessions" else training),
            "validation_examples": len(validation.examples),
            "test_examples": len(test_examples),
            "test_targets_unknown": unknown_targets,
        },
        "epoch_seconds": [epoch.pop("seconds") for epoch in history],
        "solve_seconds": solve_seconds,
        "history": history,
        "best_epoch": best_epoch,
        "validation": validated.pop("model"),
        "test": tested.pop("model"),
        **{name: {"validation": validated[name], "test": tested[name]} for name in tested},
    }
    return Run(model, metrics)


def _require_unseen(test: Sessions, log: Sessions, console: Console) -> None:
    """Two files may number their users alike, so only shared positives prove a leak."""
    if isinstance(test, Histories) and isinstance(log, Histories):
        users, positives = test.overlap(log)
        if positives > 0.5:
            raise TfrecError(
                f"{positives:.0%} of the test log's positives are in the training log too, so its "
                "figures would be too good. Give --test other users, or leave it out."
            )
        if users:
            console.print(
                f"{users:,} user ids are in both logs. A test user is scored as a stranger, from "
                "the test log's rows alone, so split a log by user and not by row.",
                highlight=False,
            )


def _fit(
    model: Recommender, log: Sessions, validation: Examples, epochs: int | None, console: Console
) -> tuple[History, int, float]:
    """Train and then solve. Return the epochs' logs, the epoch kept, and the time spent solving."""
    watched = partial(measure, model, validation.sample(VALIDATION_SAMPLE), validation.watched)
    history, best_epoch = fit_until_best(model, log, watched, epochs, console)

    def score(tried: str) -> float:
        figures = watched()
        console.print(f"Trying {tried}{figures_text(figures)}", highlight=False)
        return statistics.mean(figures.values())

    start = time.perf_counter()
    model.solve(log, score)
    return history, best_epoch, time.perf_counter() - start


def _figures(model: Recommender, examples: Examples) -> dict[str, dict[str, float]]:
    """The metrics of the model, of its parts, and of the best sellers."""
    models = {"model": model, **model.parts(), "popularity": Popularity(model.vocabulary)}
    return {name: evaluate(each, examples) for name, each in models.items()}
