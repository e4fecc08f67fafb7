"""The devices that a training runs on, and the precision of its layers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import keras
import tensorflow as tf

from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Recommender
from tfrec_core.replicas import Strategy, gathered, is_chief

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")
_ONE_DEVICE = tf.distribute.get_strategy()
_LOST = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


@dataclass(frozen=True)
class Hardware:
    """Where to train. By default, on one device in float32."""

    strategy: Strategy = field(default=_ONE_DEVICE)
    precision: str = "float32"

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise TfrecError(
                f"There is no precision {self.precision!r}. Choose one of: {', '.join(PRECISIONS)}."
            )

    @classmethod
    def find(cls, precision: str | None = None) -> Self:
        """The cluster in `TF_CONFIG`, or else this machine's GPUs, or else its CPU.

        Call it before TensorFlow has run anything. GPUs that have bfloat16 use it by default.
        """
        strategy = _found_strategy()
        capabilities = [_details(gpu).get("compute_capability", (0,)) for gpu in _gpus()]
        has_bfloat16 = bool(capabilities) and min(capabilities) >= (8, 0)
        all_have_it = gathered(strategy, [has_bfloat16]).all()
        return cls(strategy, precision or ("mixed_bfloat16" if all_have_it else "float32"))

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes files."""
        return is_chief(self.strategy)

    def __str__(self) -> str:
        names = [_details(gpu).get("device_name", "a GPU") for gpu in _gpus()]
        devices = ", ".join(names) or "the CPU"
        if cluster := self.strategy.cluster_resolver:
            devices += f", as {cluster.task_type} {cluster.task_id}"
        replicas = int(self.strategy.num_replicas_in_sync)
        return f"{devices}, in {self.precision}" + f", with {replicas} replicas" * (replicas > 1)

    def holding[Model: Recommender](self, model: Model) -> Model:
        """`model` if it was made for this hardware, and otherwise a copy that is."""
        if (model.distribute_strategy, model.precision) == (self.strategy, self.precision):
            return model
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.precision)
        try:
            with self.strategy.scope():
                copy = type(model)(model.vocabulary, **dict(model.config))
        finally:
            keras.config.set_dtype_policy(before)
        copy.become(model)
        return copy

    def require_same(self, numbers: list[int], problem: str) -> None:
        """Raise on every worker, unless they all give the same `numbers`."""
        everyone = gathered(self.strategy, numbers)
        if (everyone != everyone[0]).any():
            raise TfrecError(problem)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Explain the loss of a worker, and leave the block only once every worker has."""
        try:
            yield
        except _LOST as error:
            if self.strategy.cluster_resolver is None:
                raise
            raise TfrecError(
                "Another worker has stopped, or cannot be reached. Start them all again, with "
                "--resume."
            ) from error
        with suppress(*_LOST):  # The work is done, whoever has gone since.
            gathered(self.strategy, [0])


@cache
def _found_strategy() -> Strategy:
    for gpu in _gpus():
        with suppress(RuntimeError):  # The program has already used the GPU, in its own way.
            tf.config.experimental.set_memory_growth(gpu, True)
    if "TF_CONFIG" not in os.environ:
        return tf.distribute.MirroredStrategy() if len(_gpus()) > 1 else _ONE_DEVICE
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise TfrecError(
            f"The cluster in TF_CONFIG cannot be joined ({error}). Correct it, or unset it to "
            "train on this machine alone."
        ) from error


def _gpus() -> list[tf.config.PhysicalDevice]:
    return list(tf.config.get_visible_devices("GPU"))


def _details(gpu: tf.config.PhysicalDevice) -> dict[str, Any]:
    return dict(tf.config.experimental.get_device_details(gpu))
