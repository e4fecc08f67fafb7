"""What the neural user-history models share: everything but the code in the middle."""

import math
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_core.batching import filling
from tfrec_core.negatives import NegativeSampler
from tfrec_core.products import products
from tfrec_core.reading import Source
from tfrec_core.room import TABLE_COPIES, require_catalogue
from tfrec_core.row_adam import RowAdam, by_rows
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary
from tfrec_vae.config import AutoencoderConfig
from tfrec_vae.history_model import HistoryModel, sum_rows
from tfrec_vae.losses import BernoulliLoss, MultinomialLoss
from tfrec_vae.pipeline import KEPT, history_dataset

MAX_BATCH = 256
MIN_STEPS_PER_EPOCH = 16
"""A small log gets smaller batches, so that an epoch still moves the weights."""


class Autoencoder(HistoryModel):
    """A network that rebuilds a history from a code. A subclass writes `training_code`."""

    config_class: ClassVar[type[AutoencoderConfig]] = AutoencoderConfig
    config: AutoencoderConfig
    has_vectors = True
    shared_by_rows = ("columns", "column_weights")

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        config = self.config
        self.width = config.hidden or config.dim
        shape = (len(vocabulary), self.width)
        self.embeddings = self.add_weight(
            shape=shape, initializer=keras.initializers.RandomNormal(stddev=0.1), name="embeddings"
        )
        self.input_bias = self.add_weight(shape=shape[1:], initializer="zeros", name="input_bias")
        self.item_bias = self.add_weight(shape=shape[:1], initializer="zeros", name="item_bias")
        self.to_code = self.from_code = None
        if config.hidden:
            self.to_code = built(keras.layers.Dense(config.dim), config.hidden)
            self.from_code = built(keras.layers.Dense(config.hidden, "tanh"), config.dim)
        self.reconstruction = keras.metrics.Mean("reconstruction")
        self.sampler = None
        if config.negatives:
            self.sampler = NegativeSampler(vocabulary, max(config.negatives, 2))
            for table in self.item_tables():
                by_rows(table)
        self.built = True

    @classmethod
    def require_room(cls, items: int, config: AutoencoderConfig) -> None:
        floats = TABLE_COPIES * (config.hidden or config.dim)
        if config.for_catalogue(items).negatives:
            require_catalogue(items, floats, "dim")
        else:  # Adam's own two copies and a gradient, and a batch's logits
            batch_floats = 4 * (config.batch_size or MAX_BATCH)
            require_catalogue(items, 1.5 * floats + batch_floats, "dim or batch_size")

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return super().from_config({"negatives": 0, **config})  # A file that names none has none.

    def item_tables(self) -> list[keras.Variable]:
        return [self.embeddings, self.item_bias]

    def summarize(self, histories: Tensor | tf.SparseTensor, vectors: Tensor = None) -> Tensor:
        """`[batch, width]`: each history's summed item vectors, over the root of their number.

        Args:
            vectors: one for each column of `histories`; by default, those of the whole catalogue.
        """
        vectors = self.embeddings if vectors is None else vectors
        summed = sum_rows(histories, vectors, self.layer_dtype)
        return summed * ops.rsqrt(self.lengths(histories)) + self.input_bias

    def lengths(self, histories: Tensor | tf.SparseTensor) -> Tensor:
        """`[batch, 1]`: the number of items in each history, or 1 for an empty one."""
        if isinstance(histories, tf.SparseTensor):
            counts = sum_rows(histories, ops.ones((len(self.vocabulary), 1), self.compute_dtype))
        else:
            counts = ops.sum(histories, axis=1, keepdims=True)
        return ops.maximum(counts, 1)

    def code(self, summary: Tensor) -> Tensor:
        """`[batch, dim]`: the code that is served. For a VAE it is the posterior's mean."""
        return summary if self.to_code is None else self.to_code(ops.tanh(summary))

    def training_code(
        self, summary: Tensor, users: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        """The code that the loss sees, and what it adds to the loss."""
        raise NotImplementedError

    def decode(self, code: Tensor) -> Tensor:
        """`[batch, items]` logits. They start from each item's popularity."""
        return products(self._query(code), self.embeddings) + self._bias()

    def _query(self, code: Tensor) -> Tensor:
        return ops.cast(code if self.from_code is None else self.from_code(code), "float32")

    def _bias(self, columns: Tensor = None) -> Tensor:
        """That of these items, or of all."""
        shares = self.vocabulary.counts / self.vocabulary.histories
        parts = [self.item_bias, np.log(shares).astype(np.float32)]
        return ops.add(*(parts if columns is None else [ops.take(p, columns, 0) for p in parts]))

    def query_vectors(self, history: Tensor) -> Tensor:
        query = self._query(self.code(self.summarize(self.as_sets(history))))
        return ops.pad(query, [[0, 0], [0, 1]], constant_values=1.0)

    def candidate_vectors(self) -> Tensor:
        return ops.append(self.embeddings, self._bias()[:, None], axis=1)

    def score(self, histories: tf.SparseTensor) -> Tensor:
        logits = self.decode(self.code(self.summarize(histories)))
        is_bernoulli = self.config.likelihood == "bernoulli"
        return ops.log_sigmoid(logits) if is_bernoulli else ops.log_softmax(logits)

    def batch_loss(self, batch: dict[str, Tensor], training: bool) -> Tensor:
        positives = ops.cast(batch["items"] > 0, self.compute_dtype)
        inputs = ops.cast(batch["items"] == KEPT, self.compute_dtype) if training else positives
        columns = batch.get("columns")
        vectors = self.embeddings if columns is None else ops.take(self.embeddings, columns, 0)
        summary = self.summarize(inputs, vectors)
        code, penalty = self.training_code(summary, batch["users"], training)
        logits = products(self._query(code), vectors, self.layer_dtype) + self._bias(columns)
        loss = BernoulliLoss if self.config.likelihood == "bernoulli" else MultinomialLoss
        reconstruction = ops.mean(
            loss.weighted(positives, logits, batch.get("column_weights", 1.0))
        )
        self.reconstruction.update_state(reconstruction)
        return reconstruction + penalty

    def dataset(self, log: Source | Sessions) -> tf.data.Dataset:
        return history_dataset(
            self.positives(log),
            batch_size=self._batch_size(),
            dropout=self.config.dropout,
            sampler=self.sampler,
            seed=self.pipeline_seed(),
        )

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """Adam, averaged over about an epoch. More users need less weight decay."""
        config = self.config
        steps = math.ceil(self.vocabulary.histories / self._batch_size())
        rate = config.learning_rate
        if config.decay_epochs:
            rate = keras.optimizers.schedules.ExponentialDecay(
                rate, config.decay_epochs * steps, config.decay, staircase=True
            )
        return DecayingAdam(
            rate,
            beta_2=0.99,
            weight_decay=config.weight_decay * min(1, MIN_STEPS_PER_EPOCH / steps),
            use_ema=config.average_weights,
            ema_momentum=1 - 1 / steps,
        )

    def _batch_size(self) -> int:
        users = self.vocabulary.histories
        # A sampled batch is as wide as its users' items are many, so it must not grow too.
        filled = MAX_BATCH if self.sampler else filling(MAX_BATCH, users, self.replicas)
        fitted = min(filled, users / MIN_STEPS_PER_EPOCH)
        size = self.config.batch_size or math.ceil(fitted)
        return size + -size % self.replicas


@keras.saving.register_keras_serializable("tfrec")
class DecayingAdam(RowAdam):
    """Adam whose weight decay spares the biases, in a reloaded model too."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exclude_from_weight_decay(var_names=["bias"])


def built(layer: keras.Layer, inputs: int) -> keras.Layer:
    """`layer`, with its weights made for rows of this many `inputs`."""
    layer.build((None, inputs))
    return layer
