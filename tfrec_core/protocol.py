"""A run from end to end: split, train, measure, and learn from the rest."""

import statistics
import time
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from rich.console import Console

from tfrec_core.callbacks import figures_text
from tfrec_core.checkpoints import LAYOUT, Checkpoint, History
from tfrec_core.config import Config
from tfrec_core.dial import keep_share, set_dial
from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import Findings, compare, examine, measure
from tfrec_core.examples import Examples, affordable
from tfrec_core.exposure import measure_rarity
from tfrec_core.goal import Goal
from tfrec_core.hardware import Hardware
from tfrec_core.histories import read_for, read_to_learn
from tfrec_core.memory import Memory, shared_events
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import drop_rare_items, split
from tfrec_core.training import Callbacks, catch_up, fit_until_best
from tfrec_core.vocabulary import checksum_of

VALIDATION_SAMPLE = 10_000
"""The examples that are scored after each epoch, unless the catalogue is very large."""


class Candidate(NamedTuple):
    """A model that has learned the training part of a log, and nothing that was held out."""

    model: Recommender
    history: History
    best_epoch: int
    solve_seconds: float


def train(
    model_class: type[Recommender],
    log: Source | Sessions,
    test: Source | Sessions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    min_item_clicks: int = 1,
    tail_share: float | None = None,
    max_recall_loss: float | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    callbacks: Callbacks = (),
    hardware: Hardware | None = None,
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
        tail_share: give the model the boost that makes this fraction of a list tail items.
        max_recall_loss: give it the largest boost that costs at most these points of Recall@20.
        checkpoint: a file to save each epoch in.
        resume: go on from that file, if it is there.
        callbacks: Keras callbacks for those epochs, whose logs hold the validation figures.
        hardware: where to train; by default, on what `Hardware.find` finds.
        console: where to show progress; by default, standard error.
    """
    if epochs is not None and epochs < 1:
        raise TfrecError(f"epochs is {epochs}. Give 1 or more, or let validation choose.")
    console, hardware = console or Console(stderr=True), hardware or Hardware.find()
    settings = settings or {}
    config = model_class.config_for(log, settings)
    goal = Goal(tail_share, max_recall_loss).instead_of(settings)
    as_read = read_to_learn(config, log)
    kept = drop_rare_items(as_read, min_item_clicks)
    model_class.require_room(kept.counts()["items"], config)
    training, held_out = split(kept, 2 if test is None else 1)
    validation = held_out[0]
    test_examples = examples_to_test(test, config, kept, console) or held_out[1].examples

    model, history, best_epoch, solve_seconds = fit_candidate(
        model_class,
        training,
        validation.examples,
        settings=settings,
        epochs=epochs,
        seed=seed,
        checkpoint=checkpoint,
        resume=resume,
        callbacks=callbacks,
        hardware=hardware,
        console=console,
    )
    measure_rarity(model, training)
    frontier = set_dial(model, validation.examples, goal)
    validated, boosts = compare(model, validation.examples), {"validation": model.config.tail_boost}
    model = catch_up(model, *validation.so_far(), console, hardware)
    keep_share(model, validation.examples, goal)
    tested, boosts["test"] = examine(model, test_examples), model.config.tail_boost
    unknown_targets = test_examples.unknown_targets(model.vocabulary)
    if test is None:
        model = catch_up(model, *held_out[1].so_far(), console, hardware)
        keep_share(model, test_examples, goal)

    own_part = "newest period" if config.task == "sessions" else "held-out users"
    protocol = {
        "seed": seed,
        "epochs": epochs,
        "min_item_clicks": min_item_clicks,
        **asdict(goal),
        "test_source": own_part if test is None else "separate log",
    }
    data = kept.counts() | {
        "rare_item_events_dropped": as_read.counts()["events"] - kept.counts()["events"],
        "training_examples": training.counts().get("examples", len(training)),
        "validation_examples": len(validation.examples),
        "test_examples": len(test_examples),
        "test_targets_unknown": unknown_targets,
    }
    metrics = metrics_of(model, protocol, data, history, validated, tested)
    metrics.update(frontier=frontier, boosts=boosts)
    metrics.update(solve_seconds=solve_seconds, best_epoch=best_epoch)
    learned = Memory.of(kept, model.vocabulary)
    return Run(model, metrics, learned, session_sums=tested["model"].session_sums)


def fit_candidate(
    model_class: type[Recommender],
    log: Sessions,
    validation: Examples,
    *,
    settings: Mapping[str, Any],
    epochs: int | None,
    seed: int,
    checkpoint: Path | None = None,
    resume: bool = False,
    callbacks: Callbacks = (),
    hardware: Hardware | None = None,
    console: Console,
) -> Candidate:
    """Train on `log` and then solve, with `validation` to choose by. `train` has the rest."""
    hardware = hardware or Hardware.find()
    keras.utils.set_random_seed(seed)
    model = model_class.for_log(log, **settings)
    identity = _identity(model, log, seed)
    hardware.require_same(
        [zlib.crc32(identity.encode()), epochs or 0],
        "The workers have different data, settings or seeds. Give each the very same command.",
    )
    saved = Checkpoint(checkpoint, identity, resume) if checkpoint else None
    sample = validation.sample(affordable(VALIDATION_SAMPLE, len(model.vocabulary)))
    watched = partial(measure, model, sample, validation.watched)
    history, best_epoch = fit_until_best(
        model, log, watched, epochs, console, saved, callbacks, hardware
    )

    def score(tried: str) -> float:
        figures = watched()
        console.print(f"Trying {tried}{figures_text(figures)}", highlight=False)
        return statistics.mean(figures.values())

    start = time.perf_counter()
    model.solve(log, score)
    return Candidate(model, history, best_epoch, time.perf_counter() - start)


def metrics_of(
    model: Recommender,
    protocol: Mapping[str, Any],
    data: Mapping[str, int],
    history: History,
    validated: Mapping[str, Mapping[str, float]],
    tested: Mapping[str, Findings],
) -> dict[str, Any]:
    """What the `metrics.json` of every run holds, given what `compare` and `examine` found."""
    validated = {"unboosted": validated["model"], **validated}  # The boost may have been 0 then.
    figures = {
        name: {"validation": validated[name], "test": found.figures, "breakdown": found.breakdown}
        for name, found in tested.items()
    }
    return {
        "config": model.config.model_dump(),
        "protocol": {
            "task": model.config.task,
            **protocol,
            "test_is_of_exported_model": protocol["test_source"] == "separate log",
        },
        "data": {**data, "head_items": model.vocabulary.head_size},
        "epoch_seconds": [epoch.pop("seconds") for epoch in history],
        "history": history,
        **figures.pop("model"),
        **figures,
    }


def examples_to_test(
    test: Source | Sessions | None, config: Config, log: Sessions, console: Console
) -> Examples | None:
    """The examples of a separate test log, if there is one, for a model that learns `log`."""
    if test is None:
        return None
    test = read_for(config, test)
    examples = Examples.of_log(test, log.ids)
    if test.task == "users":  # Two files may number their users alike, so only positives tell.
        codes = pd.Index(log.ids).get_indexer(pd.Index(test.ids))[test.codes]
        alike = replace(test, codes=np.where(codes < 0, len(log.ids), codes), clock=None)
        if (shared := shared_events(alike, replace(log, clock=None)).mean()) > 0.5:
            raise TfrecError(
                f"{shared:.0%} of the test log's positives are in the training log too, so its "
                "figures would be too good. Give --test other users, or leave it out."
            )
        if users := np.isin(test.keys, log.keys).sum():
            console.print(
                f"{users:,} user ids are in both logs. A test user is scored as a stranger, from "
                "the test log's rows alone, so split a log by user and not by row.",
                highlight=False,
            )
    return examples


def fingerprint(log: Sessions) -> list[int]:
    """Numbers that tell one log from another."""
    arrays = (log.codes, log.lengths, log.moment)
    sums = [checksum_of(log.ids), *(zlib.crc32(array.data) for array in arrays)]
    return sums if log.shelf is None else [*sums, log.shelf.checksum]


def _identity(model: Recommender, log: Sessions, seed: int) -> str:
    """What must be the same for one training to go on from another's checkpoint."""
    facts = (type(model).__name__, model.config.model_dump_json(), seed, fingerprint(log))
    return " ".join(map(str, (LAYOUT, *facts)))
