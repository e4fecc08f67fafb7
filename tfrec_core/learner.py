"""The one training step, for a CPU, a GPU or a cluster, and how Keras is made to run it."""

import random
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import keras
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.replicas import Batch, by_replica, driver, gathered, is_distributed, part_seeds
from tfrec_core.row_adam import RowAdam

FLOAT16_LOSS_SCALE = 128.0


class Learner(keras.Model):
    """A Keras model with a loss and an optimizer of its own.

    Under a mixed dtype policy its layers compute in half precision. Its own weights, its scores and
    its loss stay in float32.
    """

    shared_by_rows: ClassVar[tuple[str, ...]] = ()
    """The entries of a batch that all its rows use, and so every replica gets whole."""

    def __init__(self, *, name: str | None, trainable: bool) -> None:
        super().__init__(name=name, trainable=trainable, dtype="float32")
        self.precision: str = keras.config.dtype_policy().name
        self.layer_dtype: str = keras.config.dtype_policy().compute_dtype

    def batch_loss(self, batch: Batch, training: bool) -> Tensor:
        """The mean loss of a batch's rows."""
        raise NotImplementedError

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """The optimizer that `compile` uses unless it is given another."""
        raise NotImplementedError

    @property
    def replicas(self) -> int:
        """How many devices share each batch."""
        return int(self.distribute_strategy.num_replicas_in_sync)

    def pipeline_seed(self) -> int:
        """It follows `keras.utils.set_random_seed`. Workers must shuffle alike, so share it."""
        return int(gathered(self.distribute_strategy, [random.getrandbits(31)])[0, 0])

    def compile(self, optimizer: Any = None, jit_compile: bool = True, **options: Any) -> None:
        """As in Keras, but with XLA on and a default optimizer."""
        if any(options.get(name) for name in ("loss", "metrics", "weighted_metrics")):
            raise TfrecError(
                "compile takes no loss or metrics: the loss is the model's own, and "
                "tfrec_core.evaluate measures its lists."
            )
        with self.distribute_strategy.scope():
            optimizer = optimizer or self.default_optimizer()
            if self.layer_dtype == "float16":
                optimizer = keras.optimizers.get(optimizer)
                optimizer.loss_scale_factor = optimizer.loss_scale_factor or FLOAT16_LOSS_SCALE
            # XLA cannot hold the replicas' exchange, so there it compiles only what comes before.
            self._compiles_apart = jit_compile and is_distributed(self.distribute_strategy)
            super().compile(
                optimizer, jit_compile=jit_compile and not self._compiles_apart, **options
            )
            if not self.optimizer.built:  # Else the step is traced twice.
                self.optimizer.build(self.trainable_weights)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def train_step(self, batch: Batch) -> Batch:
        differentiate = self._compiled_gradients if self._compiles_apart else self._gradients
        loss, gradients = differentiate(batch)
        self.optimizer.apply(gradients, self.trainable_weights)
        return self._track(loss)

    def test_step(self, batch: Batch) -> Batch:
        return self._track(self.batch_loss(batch, training=False))

    def make_train_function(self, force: bool = False) -> None:
        if is_distributed(self.distribute_strategy) and (force or not self.train_function):
            part_seeds(self)
            self.train_function: Any = self._driven(self.train_step)
        else:
            super().make_train_function(force)

    def make_test_function(self, force: bool = False) -> None:
        if is_distributed(self.distribute_strategy) and (force or not self.test_function):
            self.test_function: Any = self._driven(self.test_step)
        else:
            super().make_test_function(force)

    def dealt(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """`dataset`, as this model's replicas take it."""
        if not is_distributed(self.distribute_strategy):
            return dataset
        return by_replica(dataset, self.replicas, self.shared_by_rows)

    def _driven(self, step: Callable[[Batch], Batch]) -> Callable[..., Batch]:
        if self.steps_per_execution != 1:
            raise TfrecError("Several replicas take one step at a time. Drop steps_per_execution.")
        return driver(self.distribute_strategy, step)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Under a strategy, Keras would call the model on a batch. It is built already."""

    def _gradients(self, batch: Batch) -> tuple[Tensor, list[Any]]:
        """This replica's loss, and its share of the gradients of the whole batch's."""
        weights = self.trainable_weights
        with tf.GradientTape() as tape:
            loss = self.batch_loss(batch, training=True)
            share = self.optimizer.scale_loss(loss / self.replicas)
        gradients = tape.gradient(share, weights)
        keeps_rows = self.optimizer.keeps_rows if isinstance(self.optimizer, RowAdam) else None
        # Making one dense sums the rows of a repeated id, which Adam would square apart.
        return loss, [
            gradient if keeps_rows and keeps_rows(weight) else tf.convert_to_tensor(gradient)
            for gradient, weight in zip(gradients, weights, strict=True)
        ]

    @cached_property
    def _compiled_gradients(self) -> Callable[[Batch], tuple[Tensor, list[Any]]]:
        function: Callable[..., Any] = tf.function(
            partial(self._gradients), jit_compile=True, autograph=False
        )
        return function

    def _track(self, loss: Tensor) -> Batch:
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(ops.cast(loss, "float32"))
        return dict(self.get_metrics_result())
