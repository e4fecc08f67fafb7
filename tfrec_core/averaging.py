"""Showing an optimizer's moving average of the weights, in place of the weights themselves."""

from typing import Any

import keras
import tensorflow as tf

from tfrec_core.arrays import Tensor
from tfrec_core.row_adam import RowAdam

Logs = dict[str, Any] | None


def averages_of(optimizer: keras.Optimizer) -> list[tuple[keras.Variable, keras.Variable]]:
    """Each weight with its moving average, up to date; or nothing, if none is kept."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    if not optimizer.use_ema:
        return []
    averages = optimizer._model_variables_moving_average
    pairs = list(zip(optimizer._trainable_variables, averages, strict=True))
    if isinstance(optimizer, RowAdam):
        optimizer.settle()
        pairs += optimizer.table_averages()
    return pairs


def swap_averages(optimizer: keras.Optimizer) -> None:
    """Put each average in its weight's place, and the weight in the average's."""
    for weight, average in averages_of(optimizer):
        values = tf.convert_to_tensor(weight)
        weight.assign(average)
        average.assign(values)


class AveragedWeights(keras.callbacks.Callback):
    """Shows the averages to validation and to later callbacks, and ends on them."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: list[Tensor] = []

    def on_test_begin(self, logs: Logs = None) -> None:
        if not self._shown:
            swap_averages(self.model.optimizer)
            self._shown = [tf.convert_to_tensor(each) for each in self.model.trainable_weights]

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.on_test_begin()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self._shown:
            self._shown = []
            swap_averages(self.model.optimizer)

    def on_train_end(self, logs: Logs = None) -> None:
        # Keras has just copied what it takes for the averages, the raw weights, over the real ones.
        for weight, values in zip(self.model.trainable_weights, self._shown, strict=False):
            weight.assign(values)
        self._shown = []
        for weight, average in averages_of(self.model.optimizer):
            average.assign(weight)
