"""Going on from a run with newer events, and judging whether the result is fit to serve."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
from rich.console import Console

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import compare, evaluate
from tfrec_core.examples import Examples, require_shared_items
from tfrec_core.histories import read_for
from tfrec_core.memory import Memory
from tfrec_core.protocol import examples_to_test
from tfrec_core.reading import Source
from tfrec_core.recommender import Recommender
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import hold_out_new
from tfrec_core.training import PASSES, solved, train_on_new
from tfrec_core.vocabulary import Vocabulary

REPLAY = 1
"""The old sessions that are mixed in for each new one."""
MIN_TOLERANCE = 0.005
"""The new model may score this much less than the old, or one standard error if that is more."""
Figures = Mapping[str, float]


def retrain(
    run: Run,
    log: Source | Sessions,
    test: Source | Sessions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    min_item_clicks: int | None = None,
    force: bool = False,
    console: Console | None = None,
) -> Run:
    """Do what `tfrec fit --from` does, short of writing anything. `run` is left as it is.

    Args:
        run: from `train`, `retrain` or `Run.load`.
        log: the new events, with or without some that `run` has learned.
        test: a log to test the new model on.
        settings: changes to those settings that leave the weights' shapes alone.
        epochs: how many times to go through the new events.
        min_item_clicks: the clicks that a new item needs. By default, as in `run`.
        force: return the new model even if it validates worse, which is otherwise an error.
    """
    console, old = console or Console(stderr=True), run.model
    min_item_clicks = min_item_clicks or run.metrics["protocol"]["min_item_clicks"]
    as_read, memory = read_for(old.config, log), run.remembered()
    require_shared_items(as_read.ids, old.vocabulary.ids)
    if memory is None and not force:
        raise TfrecError(
            "This run has no learned.npz, so the events that it has seen cannot be told from new "
            "ones. Train afresh once, without --from. Or, if every event is new, give --force."
        )
    if memory is None and old.config.task == "users":
        raise TfrecError(
            "This run has no learned.npz, which holds its users' histories. Train afresh once."
        )
    memory = memory or Memory(
        replace(as_read.select(np.array([], int)), ids=old.vocabulary.ids), False
    )
    merged, is_new = memory.merge(as_read)
    already_learned = len(as_read.codes) - int(is_new.sum())
    is_rare = (merged.item_clicks < min_item_clicks) & (
        np.arange(len(merged.ids)) >= len(old.vocabulary)
    )
    is_kept = ~is_rare[merged.codes]
    merged, is_new = merged.select(is_kept), is_new[is_kept]
    validation, is_held_out = hold_out_new(merged, is_new)
    test_examples = examples_to_test(test, old.config, merged, console)
    console.print(
        f"{is_new.sum():,} events are new, and {already_learned:,} were learned before.",
        highlight=False,
    )

    keras.utils.set_random_seed(seed)
    # One model, with room for every item, does both stages, so that XLA compiles only once.
    model = old.with_vocabulary(_vocabulary(old, merged, is_new), **(settings or {}))
    model.require_room(len(model.vocabulary), model.config)
    earlier, is_earlier_new = merged.select(~is_held_out), is_new[~is_held_out]
    learn = partial(train_on_new, model, console=console, passes=epochs or PASSES, replay=REPLAY)
    history = learn(earlier, earlier.touched_by(is_earlier_new))
    candidate = solved(model.with_vocabulary(_vocabulary(old, earlier, is_earlier_new)), earlier)
    validated, previous = compare(candidate, validation), evaluate(old, validation)
    objection = _objection(validation, validated, previous, run.metrics["validation"])
    if objection and not force:
        raise TfrecError(f"{objection} Nothing was changed. Check the new log, or give --force.")
    learn(merged, merged.touched_by(is_held_out))
    model = solved(model.with_vocabulary(model.vocabulary), merged)
    tested = compare(model, test_examples) if test_examples else validated
    scored, scorer = (test_examples, model) if test_examples else (validation, candidate)

    metrics = {
        "config": model.config.model_dump(),
        "protocol": {
            "task": model.config.task,
            "seed": seed,
            "epochs": epochs,
            "min_item_clicks": min_item_clicks,
            "test_source": "separate log" if test_examples else "validation",
            "test_is_of_exported_model": bool(test_examples),
        },
        "data": {
            **as_read.counts(),
            "rare_item_events_dropped": int(np.sum(~is_kept)),
            "head_items": model.vocabulary.head_size,
            "validation_examples": len(validation),
            "test_examples": len(scored),
            "test_targets_unknown": scored.unknown_targets(scorer.vocabulary),
        },
        "retraining": {
            "number": run.metrics.get("retraining", {}).get("number", 0) + 1,
            "new_events": int(is_new.sum()),
            "events_learned_before": already_learned,
            "new_items": len(model.vocabulary) - len(old.vocabulary),
            "overridden": objection,
        },
        "epoch_seconds": [epoch.pop("seconds") for epoch in history],
        "history": history,
        "validation": validated["model"],
        "test": tested["model"],
        "previous": {"validation": previous},
        **{
            name: {"validation": validated[name], "test": tested[name]}
            for name in tested.keys() - {"model"}
        },
    }
    learned = Memory.of(merged, model.vocabulary, memory.has_forgotten)
    return Run(model, metrics, learned, run.titles)


def _vocabulary(old: Recommender, log: Sessions, is_new: Array) -> Vocabulary:
    """The old counts make room for the new events, but keep at least half of their weight."""
    before = old.vocabulary.counts
    counts = np.bincount(log.codes[is_new], minlength=len(log.ids)).astype(float)
    counts[: len(before)] += before * max(1 - counts.sum() / before.sum(), 0.5)
    return Vocabulary.from_sessions(log, old.config.head_share, counts)


def _objection(
    examples: Examples, new: Mapping[str, Figures], previous: Figures, last_time: Figures
) -> str | None:
    """Why the new model should not be served, if there is a reason."""
    score, popular, old, usual = (
        statistics.mean(figures[name] for name in examples.watched)
        for figures in (new["model"], new["popularity"], previous, last_time)
    )
    tolerance = max(MIN_TOLERANCE, math.sqrt(old * (1 - old) / len(examples)))
    result = (
        f"On {len(examples):,} new examples, the new model scores {100 * score:.2f} "
        f"({' and '.join(examples.watched)})"
    )
    if score < old - tolerance:
        return (
            f"{result} against the previous one's {100 * old:.2f}, which is worse by more than "
            f"the tolerance of {100 * tolerance:.2f}."
        )
    # A model that has learned a scrambled export beats the old one on more of the same.
    if score < usual / 2 and score < popular + tolerance:
        return (
            f"{result}. That is no better than the best sellers, and under half of the last run's "
            f"{100 * usual:.2f}, so these events look unlike the earlier ones."
        )
    return None
