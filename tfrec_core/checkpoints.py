"""Keeping the best epoch, and enough on disk to go on after an interruption."""

import json
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Array
from tfrec_core.atomic import new_file
from tfrec_core.averaging import swap_averages
from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Recommender
from tfrec_core.replicas import is_chief

LAYOUT = 2
"""Raise it when an optimizer's state changes, so that an older checkpoint is refused."""
MIN_GAIN = 0.0005
MAX_BYTES_PER_SECOND = 1e8
"""Where epochs are so short that saving each would slow them, some are not saved."""
History = list[dict[str, float]]


@dataclass
class Progress:
    """The logs of the epochs so far, and the weights of the one with the best `score`."""

    history: History = field(default_factory=list)
    best_weights: list[Array] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        return 1 + int(np.argmax([epoch["score"] for epoch in self.history]))

    @property
    def epochs_without_gain(self) -> int:
        best, waited = -np.inf, 0
        for epoch in self.history:
            has_gained = epoch["score"] > best + MIN_GAIN
            best, waited = (epoch["score"], 0) if has_gained else (best, waited + 1)
        return waited


@dataclass
class Checkpoint:
    """A file with the state of one training, which `identity` tells from any other."""

    path: Path
    identity: str
    resumes: bool
    _next_save: float = 0

    def save(self, model: Recommender, progress: Progress) -> None:
        if time.monotonic() < self._next_save or not is_chief(model.distribute_strategy):
            return
        arrays = [_view(variable) for variable in _state(model)] + progress.best_weights
        about = [self.identity, model.config.model_dump(), progress.history]
        with new_file(self.path, replace=True) as path, path.open("wb") as file:
            np.savez(file, *arrays, about=json.dumps(about))
        self._next_save = time.monotonic() + self.path.stat().st_size / MAX_BYTES_PER_SECOND

    def restore(self, model: Recommender) -> Progress:
        """Put `model` and its optimizer back as they were when the file was saved."""
        try:
            with np.load(self.path) as file:
                identity, config, history = json.loads(str(file["about"]))
                arrays = [file[f"arr_{number}"] for number in range(len(file.files) - 1)]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise TfrecError(
                f"{self.path} is damaged. Leave out --resume to start over."
            ) from error
        if identity != self.identity:
            raise TfrecError(
                "The interrupted run had other data, settings or seed, or another release. Add "
                "--resume to the very same command, or leave it out to start over."
            )
        model.config = model.config.model_copy(update=config)
        model.compile()
        state = _state(model)
        for variable, values in zip(state, arrays, strict=False):
            variable.assign(values)
        swap_averages(model.optimizer)  # At an epoch's end, each is in the other's place.
        return Progress(history, arrays[len(state) :])


class KeepBest(keras.callbacks.Callback):
    """Records each epoch, and stops after `patience` of them without a gain in `score`."""

    def __init__(self, progress: Progress, patience: int, checkpoint: Checkpoint | None) -> None:
        super().__init__()
        self._progress, self._patience, self._checkpoint = progress, patience, checkpoint

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        progress = self._progress
        progress.history.append({name: float(value) for name, value in logs.items()})
        if progress.best_epoch == len(progress.history):
            progress.best_weights = [_view(weight) for weight in self.model.weights]
        if self._checkpoint:
            self._checkpoint.save(self.model, progress)
        self.model.stop_training = progress.epochs_without_gain >= self._patience


def _view(variable: keras.Variable) -> Array:
    """Its present values. They are copied only once the variable is next written."""
    return np.asarray(tf.convert_to_tensor(variable))


def _state(model: Recommender) -> list[keras.Variable]:
    return [*model.weights, *model.optimizer.variables]
