"""The Keras callbacks that look after a run."""

import math
import time
from collections.abc import Callable
from typing import Any

import keras
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from tfrec_core.errors import TfrecError

Logs = dict[str, Any]
_SHOWN = {
    "loss": "loss {:.3f}",
    "reconstruction": "reconstruction {:.1f}",
    "kl": "KL {:.1f}",
    "beta": "β {:.2f}",
    "active_units": "active units {:.0f}",
}


def figures_text(logs: Logs) -> str:
    """The losses and then the metrics in `logs`, each after two spaces."""
    losses = [form.format(logs[name]) for name, form in _SHOWN.items() if name in logs]
    metrics = [f"{name} {value:.1%}" for name, value in logs.items() if "@" in name]
    return "".join(f"  {figure}" for figure in [*losses, *metrics])


class StopOnNonFiniteLoss(keras.callbacks.Callback):
    """Raises at once, so that a broken model is never evaluated or saved."""

    async_safe = True  # Keras then reads a step's loss on another thread, and a GPU need not wait.

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if not math.isfinite(logs["loss"]):
            raise TfrecError(
                f"The loss became {float(logs['loss'])}, so training stopped and nothing was "
                "saved. Lower the learning rate, for example with --set learning_rate=0.001."
            )


class FallingRate(keras.callbacks.Callback):
    """From `rate` to zero over an epoch. Unlike a schedule, it is not compiled into the step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._rate = rate

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        self.model.optimizer.learning_rate = self._rate * (1 - batch / self.params["steps"])


class EpochTimer(keras.callbacks.Callback):
    """Logs each epoch's `seconds`. List it first, so that validation is not counted."""

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._start = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["seconds"] = time.perf_counter() - self._start


class Validation(keras.callbacks.Callback):
    """Logs the figures that `measure` returns after each epoch, and their mean as `score`."""

    def __init__(self, measure: Callable[[], dict[str, float]]) -> None:
        super().__init__()
        self._measure = measure

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        figures = self._measure()
        logs.update(figures, score=sum(figures.values()) / len(figures))


class ProgressBar(keras.callbacks.Callback):
    """A bar with the epoch's time left, then one line for the finished epoch.

    Args:
        console: where to draw.
        label: what to call an epoch. `{}` stands for its number.
    """

    async_safe = True

    def __init__(self, console: Console, label: str) -> None:
        super().__init__()
        self._label = label
        columns = TextColumn("{task.description}"), BarColumn(), TextColumn("ETA")
        self.bar = Progress(
            *columns,
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_interactive,
        )

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._task = self.bar.add_task(self._label.format(epoch + 1), total=self.params["steps"])

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.bar.update(self._task, completed=batch + 1)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.bar.remove_task(self._task)
        self.bar.console.print(
            f"{self._label.format(epoch + 1)}  {logs['seconds']:5.1f} s{figures_text(logs)}",
            soft_wrap=True,
            highlight=False,
        )
