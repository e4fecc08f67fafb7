"""Training that looks after itself until validation stops improving, then on what was held out."""

import gc
import math
from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console

from tfrec_core.arrays import Array
from tfrec_core.callbacks import EpochTimer, ProgressBar, StopOnNonFiniteLoss, Validation
from tfrec_core.recommender import Recommender
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary

MAX_EPOCHS = 100
MIN_GAIN = 0.0005
PATIENCE_STEPS = 500
"""Training stops after this many steps without a gain, but at least 1 epoch and at most 5."""

# Catching up sees each new session twice, beside twice as many old ones, at a lower rate.
PASSES = 2
REPLAY = 2
RATE = 0.3

History = list[dict[str, float]]


def fit_until_best(
    model: Recommender,
    sessions: Sessions,
    measure: Callable[[], dict[str, float]],
    epochs: int | None,
    console: Console,
) -> tuple[History, int]:
    """Train, and keep the weights of the epoch whose figures from `measure` have the best mean.

    Args:
        epochs: how many to run; by default, until the figures stop improving.

    Returns:
        The logs of each epoch, and the number of the one that was kept.
    """
    if not model.trainable_weights:
        return [], 0
    dataset = model.dataset(sessions)
    watch = partial(keras.callbacks.EarlyStopping, "score", mode="max")
    best = watch(patience=epochs or MAX_EPOCHS, restore_best_weights=True)
    callbacks = [Validation(measure), best]
    if epochs is None:
        patience = min(math.ceil(PATIENCE_STEPS / len(dataset)), 5)
        callbacks.append(watch(min_delta=MIN_GAIN, patience=patience))
    progress = ProgressBar(console, "Epoch {:<3}")
    history = _fit(model, dataset, epochs or MAX_EPOCHS, callbacks, progress)
    console.print(
        f"Epoch {best.best_epoch + 1} is kept, as the best on validation.", highlight=False
    )
    return history, best.best_epoch + 1


def catch_up(
    model: Recommender, sessions: Sessions, is_new: Array, console: Console
) -> Recommender:
    """A copy of `model` that has also learned the sessions, or users, that `is_new` marks.

    New items join the catalogue, and the head and tail are drawn again.
    """
    vocabulary = Vocabulary.from_sessions(sessions, model.config.head_share)
    model = model.with_vocabulary(vocabulary)
    if model.trainable_weights:
        _train_on_new(model, sessions, is_new, console)
        model = model.with_vocabulary(vocabulary)  # leaves the spent optimizer behind
    gc.collect()  # Keras models hold cycles, and solving needs the room.
    model.solve(sessions)
    return model


def _train_on_new(model: Recommender, sessions: Sessions, is_new: Array, console: Console) -> None:
    """Mix in some old sessions, so that they are not forgotten, and let the rate fall to zero."""
    new, old = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    replayed = np.random.permutation(old)[: PASSES * REPLAY * len(new)]
    dataset = model.dataset(sessions.take(np.concatenate([np.tile(new, PASSES), replayed])))

    optimizer = model.default_optimizer()
    rate = keras.optimizers.schedules.PolynomialDecay(
        RATE * float(optimizer.learning_rate), len(dataset), 0.0
    )
    settings = optimizer.get_config() | {"learning_rate": rate, "use_ema": False}
    model.compile(type(optimizer).from_config(settings))
    kind = "more users" if model.config.task == "users" else "newer sessions"
    _fit(model, dataset, 1, [], ProgressBar(console, f"Catching up on {len(new):,} {kind}"))


def _fit(
    model: Recommender,
    dataset: tf.data.Dataset,
    epochs: int,
    callbacks: list[keras.callbacks.Callback],
    progress: ProgressBar,
) -> History:
    callbacks = [EpochTimer(), StopOnNonFiniteLoss(), *callbacks, progress]
    with progress.bar:
        logs = model.fit(dataset, epochs=epochs, callbacks=callbacks, verbose=0).history
    return [dict(zip(logs, values, strict=True)) for values in zip(*logs.values(), strict=True)]
