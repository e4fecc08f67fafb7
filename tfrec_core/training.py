"""Training that looks after itself: until validation stops improving, then on the newest clicks."""

import math
from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console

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


def catch_up(model: Recommender, sessions: Sessions, since: int, console: Console) -> Recommender:
    """A copy of `model` that has also learned the clicks of `sessions` from the moment `since` on.

    New items join the catalogue, and the head and tail are drawn again. A sample of the older
    sessions is mixed in so that they are not forgotten, and the learning rate falls to zero.
    """
    vocabulary = Vocabulary.from_sessions(sessions, model.config.head_share)
    model = model.with_vocabulary(vocabulary)
    if not model.trainable_weights:
        return model
    is_new = sessions.last_moments >= since
    new, old = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    replayed = np.random.permutation(old)[: PASSES * REPLAY * len(new)]
    dataset = model.dataset(sessions.take(np.concatenate([np.tile(new, PASSES), replayed])))

    settings = model.default_optimizer().get_config()
    rate = keras.optimizers.schedules.PolynomialDecay(
        RATE * settings["learning_rate"], len(dataset), 0.0
    )
    model.compile(
        keras.optimizers.Adam.from_config({**settings, "learning_rate": rate, "use_ema": False})
    )
    _fit(model, dataset, 1, [], ProgressBar(console, f"Catching up on {len(new):,} newer sessions"))
    return model.with_vocabulary(vocabulary)  # leaves the spent optimizer behind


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
