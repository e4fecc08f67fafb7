"""Training that looks after itself until validation stops improving, then on what was held out."""

import gc
import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console

from tfrec_core.arrays import Array
from tfrec_core.callbacks import (
    EpochTimer,
    FallingRate,
    ProgressBar,
    StopOnNonFiniteLoss,
    Validation,
)
from tfrec_core.checkpoints import Checkpoint, History, KeepBest, Progress
from tfrec_core.exposure import measure_rarity
from tfrec_core.hardware import Hardware
from tfrec_core.pace import Pace
from tfrec_core.recommender import Recommender
from tfrec_core.replicas import gathered
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary

MAX_EPOCHS = 100
PATIENCE_STEPS = 500
"""Training stops after this many steps without a gain, but at least 1 epoch and at most 5."""

Callbacks = Sequence[keras.callbacks.Callback]
PLAIN = Hardware()


def fit_until_best(
    model: Recommender,
    sessions: Sessions,
    measure: Callable[[], dict[str, float]],
    epochs: int | None,
    console: Console,
    checkpoint: Checkpoint | None = None,
    callbacks: Callbacks = (),
    hardware: Hardware = PLAIN,
) -> tuple[History, int]:
    """Train, and keep the weights of the epoch whose figures from `measure` have the best mean.

    Args:
        epochs: how many to run; by default, until the figures stop improving.
        checkpoint: where to save each epoch, and perhaps to go on from.
        callbacks: more of them. They find the figures, and their mean as `score`, in the logs.

    Returns:
        The logs of each epoch, and the number of the one that was kept.
    """
    if not model.trainable_weights:
        return [], 0
    console.print(f"Training on {hardware}.", highlight=False)
    trained, progress = hardware.holding(model), Progress()
    dataset = trained.dataset(sessions)
    if checkpoint and checkpoint.resumes and checkpoint.path.exists():
        progress = checkpoint.restore(trained)
        console.print(f"Resuming after epoch {len(progress.history)}.", highlight=False)
    hardware.require_same(
        [len(progress.history)],
        "The workers do not all see the same checkpoint. Give each --resume, and an --out on "
        "storage that they share.",
    )

    def chiefs_figures() -> dict[str, float]:  # Machines may round apart, but must stop together.
        model.become(trained)
        figures = measure()
        agreed = gathered(hardware.strategy, list(figures.values()))[0]
        return dict(zip(figures, agreed.tolist(), strict=True))

    patience = epochs or min(math.ceil(PATIENCE_STEPS / len(dataset)), 5)
    first, last = len(progress.history), epochs or MAX_EPOCHS
    if first < last and progress.epochs_without_gain < patience:
        callbacks = [
            Validation(chiefs_figures),
            KeepBest(progress, patience, checkpoint),
            *callbacks,
        ]
        _fit(trained, dataset, range(first, last), callbacks, ProgressBar(console, "Epoch {:<3}"))
    model.become(trained)
    model.set_weights(progress.best_weights)
    console.print(
        f"Epoch {progress.best_epoch} is kept, as the best on validation.", highlight=False
    )
    return progress.history, progress.best_epoch


def catch_up(
    model: Recommender, sessions: Sessions, is_new: Array, console: Console, hardware: Hardware
) -> Recommender:
    """A copy of `model` that has also learned the sessions, or users, that `is_new` marks.

    New items join the catalogue, and the head and tail are drawn again.
    """
    vocabulary, pace = Vocabulary.from_sessions(sessions, model.config.head_share), model.pace
    copy = model.with_vocabulary(vocabulary, **pace.settings)
    if train_on_new(copy, model.vocabulary, sessions, is_new, pace, console, hardware):
        copy = copy.with_vocabulary(vocabulary, **dict(model.config))  # without the spent optimizer
    return solved(copy, sessions)


def solved(model: Recommender, sessions: Sessions) -> Recommender:
    """`model`, once it has the weights that are solved for or measured."""
    gc.collect()  # Keras models hold cycles, and solving needs the room.
    model.solve(sessions)
    measure_rarity(model, sessions)
    return model


def train_on_new(
    model: Recommender,
    known: Vocabulary,
    sessions: Sessions,
    is_new: Array,
    pace: Pace,
    console: Console,
    hardware: Hardware,
    callbacks: Callbacks = (),
) -> History:
    """Place the items that are not `known`, and train on the sessions that `is_new` marks."""
    if not model.trainable_weights:
        return []
    new, old = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    model.place_items(sessions.take(new), known)
    replayed = np.random.permutation(old)[: pace.passes * pace.replay * len(new)]
    trained = hardware.holding(model)
    dataset = trained.dataset(sessions.take(np.concatenate([np.tile(new, pace.passes), replayed])))

    optimizer = model.default_optimizer()
    rate = pace.rate * float(optimizer.learning_rate)
    if not trained.compiled:
        settings = optimizer.get_config() | {"learning_rate": rate, "use_ema": False}
        with hardware.strategy.scope():
            trained.compile(type(optimizer).from_config(settings))
    kind = "more users" if model.config.task == "users" else "newer sessions"
    progress = ProgressBar(console, f"Catching up on {len(new):,} {kind}")
    history = _fit(trained, dataset, range(1), [FallingRate(rate), *callbacks], progress)
    model.become(trained)
    return history


def _fit(
    model: Recommender,
    dataset: tf.data.Dataset,
    epochs: range,
    callbacks: Callbacks,
    progress: ProgressBar,
) -> History:
    callbacks = [EpochTimer(), StopOnNonFiniteLoss(), *callbacks, progress]
    with progress.bar:
        logs = model.fit(
            dataset, initial_epoch=epochs.start, epochs=epochs.stop, callbacks=callbacks, verbose=0
        ).history
    return [dict(zip(logs, values, strict=True)) for values in zip(*logs.values(), strict=True)]
