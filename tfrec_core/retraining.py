"""Going on from a run with newer events."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import keras
import numpy as np
from rich.console import Console

from tfrec_core.arrays import Array
from tfrec_core.dial import keep_share, set_dial
from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import evaluate, examine
from tfrec_core.examples import require_shared_items
from tfrec_core.gate import judge
from tfrec_core.goal import Goal
from tfrec_core.hardware import Hardware
from tfrec_core.histories import read_for
from tfrec_core.memory import Memory
from tfrec_core.pace import Pace
from tfrec_core.protocol import examples_to_test, fingerprint, metrics_of
from tfrec_core.reading import Source
from tfrec_core.reading.log import is_table
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import hold_out_new
from tfrec_core.training import Callbacks, solved, train_on_new
from tfrec_core.vocabulary import Vocabulary


def retrain(
    run: Run,
    log: Source | Sessions,
    test: Source | Sessions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    min_item_clicks: int | None = None,
    tail_share: float | None = None,
    max_recall_loss: float | None = None,
    force: bool = False,
    callbacks: Callbacks = (),
    hardware: Hardware | None = None,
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
        tail_share, max_recall_loss: as in `train`. By default the boost stays, or is set again if
            `run` was given a share.
        force: return the new model even if it validates worse, which is otherwise an error.
        callbacks: Keras callbacks. They see the passes before validation as one epoch.
        hardware: as in `train`.
    """
    hardware = hardware or Hardware.find()
    console, old = console or Console(stderr=True), run.model
    min_item_clicks = min_item_clicks or run.metrics["protocol"]["min_item_clicks"]
    goal = Goal(tail_share, max_recall_loss).instead_of(settings or {})
    if not goal and "tail_boost" not in (settings or {}):
        goal = Goal(run.metrics["protocol"].get("tail_share"))
    as_read = _read(run, log)
    require_shared_items(as_read.ids, old.vocabulary.ids)
    memory = run.remembered() or _no_memory(as_read, old.vocabulary, force)
    merged, is_new = memory.merge(as_read)
    learned_before = len(as_read.codes) - int(is_new.sum())
    is_kept = _is_known_or_common(merged, old.vocabulary, min_item_clicks)
    merged, is_new = merged.select(is_kept), is_new[is_kept]
    validation, is_held_out = hold_out_new(merged, is_new)
    test_examples = examples_to_test(
        test if test is None else _read(run, test), old.config, merged, console
    )
    console.print(
        f"{is_new.sum():,} events are new, and {learned_before:,} were learned before.",
        highlight=False,
    )

    hardware.require_same(
        [*fingerprint(merged), seed],
        "The workers have different runs, data or seeds. Give each the very same command.",
    )
    console.print(f"Training on {hardware}.", highlight=False)
    keras.utils.set_random_seed(seed)
    config = old.config_class.parse({**dict(old.config), **(settings or {})})
    vocabulary_of = partial(_decayed, old.vocabulary, config.head_share)
    # One model, with room for every item, does both stages, so that XLA compiles only once.
    vocabulary = vocabulary_of(merged, is_new)
    old.require_room(len(vocabulary), config)
    model = old.with_vocabulary(vocabulary, **(settings or {}))

    pace = Pace(passes=epochs or Pace.passes, replay=1)
    learn = partial(train_on_new, model, pace=pace, console=console, hardware=hardware)

    earlier, is_earlier_new = merged.select(~is_held_out), is_new[~is_held_out]
    history = learn(
        old.vocabulary, earlier, earlier.touched_by(is_earlier_new), callbacks=callbacks
    )
    candidate = solved(model.with_vocabulary(vocabulary_of(earlier, is_earlier_new)), earlier)
    frontier = set_dial(candidate, validation, goal)
    examined, previous = examine(candidate, validation), evaluate(old, validation, tail_boost=0)
    validated = {name: findings.figures for name, findings in examined.items()}
    verdict = judge(validation, validated, previous, run.metrics)
    if verdict.objection and not force:
        raise TfrecError(
            f"{verdict.objection} Nothing was changed. Check the new log, or give --force."
        )
    learn(candidate.vocabulary, merged, merged.touched_by(is_held_out))
    model = model.with_vocabulary(vocabulary, tail_boost=candidate.config.tail_boost)
    keep_share(solved(model, merged), validation, goal)
    tested = examine(model, test_examples) if test_examples else examined
    scored, scorer = (test_examples, model) if test_examples else (validation, candidate)

    protocol = {
        "seed": seed,
        "epochs": epochs,
        "min_item_clicks": min_item_clicks,
        **asdict(goal),
        "test_source": "separate log" if test_examples else "validation",
    }
    data = as_read.counts() | {
        "rare_item_events_dropped": int(np.sum(~is_kept)),
        "validation_examples": len(validation),
        "test_examples": len(scored),
        "test_targets_unknown": scored.unknown_targets(scorer.vocabulary),
    }
    metrics: dict[str, Any] = {
        **{name: run.metrics[name] for name in ("model", "sources") if name in run.metrics},
        **metrics_of(model, protocol, data, history, validated, tested),
        "frontier": frontier,
        "boosts": {"validation": candidate.config.tail_boost, "test": scorer.config.tail_boost},
        "previous": {"validation": previous},
        "retraining": {
            "number": run.retrainings + 1,
            "new_events": int(is_new.sum()),
            "events_learned_before": learned_before,
            "new_items": len(vocabulary) - len(old.vocabulary),
            "overridden": verdict.objection,
            "usual_score": verdict.usual_score,
        },
    }
    learned = Memory.of(merged, vocabulary, memory.has_forgotten)
    return Run(model, metrics, learned, dict(run.titles))


def _is_known_or_common(merged: Sessions, known: Vocabulary, min_item_clicks: int) -> Array:
    """`[events]`. A merged log numbers the known items first."""
    is_kept = merged.item_clicks >= min_item_clicks
    is_kept[: len(known)] = True
    return is_kept[merged.codes]


def _read(run: Run, log: Source | Sessions) -> Sessions:
    is_read = isinstance(log, Sessions) or is_table(log)
    return read_for(run.model.config, log, None if is_read else run.read_options())


def _no_memory(log: Sessions, vocabulary: Vocabulary, force: bool) -> Memory:
    if log.task == "users":
        raise TfrecError(
            "This run has no learned.npz, which holds its users' histories. Train afresh once."
        )
    if not force:
        raise TfrecError(
            "This run has no learned.npz, so the events that it has seen cannot be told from new "
            "ones. Train afresh once, without --from. Or, if every event is new, give --force."
        )
    return Memory.blank(log, vocabulary)


def _decayed(old: Vocabulary, head_share: float, log: Sessions, is_new: Array) -> Vocabulary:
    """The old counts make room for the new events, but keep at least half of their weight."""
    counts = np.bincount(log.codes[is_new], minlength=len(log.ids)).astype(float)
    counts[: len(old)] += old.counts * max(1 - counts.sum() / old.counts.sum(), 0.5)
    return Vocabulary.from_sessions(log, head_share, counts)
