"""What a model's vectors are good for, beside its own ranking."""

from __future__ import annotations  # Keras and TensorFlow evaluate them, and one is never imported.

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import keras
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.ids import history_texts, padded
from tfrec_core.lookup import row_counts
from tfrec_core.products import products
from tfrec_core.requests import IdLists

if TYPE_CHECKING:
    from tfrec_core.recommender import Recommender


def require_vectors(model: Recommender) -> None:
    """Refuse a model that has none."""
    if not getattr(model, "has_vectors", False):
        raise TfrecError(
            f"This {type(model).__name__} has no vectors. Give a neural model, such as a TailNet."
        )


def embed(model: Recommender, items: Tensor) -> Tensor:
    """`[batch, width]`: the query of each row of ids, or zeros for one without a known id."""
    known = model.lookup.known(IdLists.from_matrix(items))
    counts = row_counts(known.rows, tf.shape(items)[0])
    vectors = model.query_vectors(known.last(counts, model.max_length))
    return ops.where(counts[:, None] > 0, vectors, 0.0)


def cosines(table: Tensor, items: Tensor) -> dict[str, Tensor]:
    """`scores` `[batch, items]`: the cosine of each of `items`, `[batch, 1]`, with every item."""
    table = ops.convert_to_tensor(table)
    lengths = ops.sqrt(ops.sum(ops.square(table), axis=1)) + keras.config.epsilon()
    own = ops.normalize(ops.take(table, ops.maximum(items[:, 0], 0), axis=0))
    return {"scores": products(own, table) / lengths}


@keras.saving.register_keras_serializable("tfrec")
class HistoryEncoder(keras.layers.Layer):
    """A trained model's encoder, as a layer of your own model. It gives what `embed` gives.

    Args:
        model: a model that has vectors. The layer takes a copy, and leaves `model` as it is.
        trainable: whether your model's training may change the copy.

    Call arguments:
        items: string `[batch, length]`, raw ids, oldest first. `""` is padding.
        mask: optional bool `[batch, length]`. What it hides is padding too.

    Returns:
        `[batch, width]`, with zeros for a history without a known id.
    """

    def __init__(self, model: Recommender, *, trainable: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_vectors(model)
        self.model = model.encoder_copy()
        for layer in self.model._flatten_layers():
            layer._metrics.clear()  # Keras would add them, all zeros, to your model's logs.
        self.table = self.model.lookup.table  # Here, Keras finds it for an export.
        self.width = self.model.candidate_vectors().shape[1]
        self.trainable = trainable
        self.supports_jit = False  # XLA has no strings.
        self.built = True

    @staticmethod
    def pad(histories: Iterable[Iterable[Any]]) -> Tensor:
        """Lists of ids as this layer's input. Keras takes strings in a tensor, not in an array."""
        return tf.constant(padded(history_texts(histories)), tf.string)

    def call(self, items: Tensor, mask: Tensor | None = None) -> Tensor:
        if isinstance(items, tf.RaggedTensor):
            items = items.to_tensor("")
        if len(items.shape) != 2:
            raise TfrecError("Give a batch of histories, as HistoryEncoder.pad makes from lists.")
        if mask is not None:
            items = tf.where(mask, items, "")
        return embed(self.model, items)

    def compute_output_shape(self, items_shape: Shape) -> Shape:
        return (items_shape[0], self.width)

    def compute_mask(self, items: Tensor, mask: Tensor | None = None) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": keras.saving.serialize_keras_object(self.model)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "model": keras.saving.deserialize_keras_object(config["model"])})
