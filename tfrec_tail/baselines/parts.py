"""What the baselines that learn by gradients are made of."""

from typing import ClassVar

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.products import products
from tfrec_tail.config import UNAIDED, NetworkConfig
from tfrec_tail.layers.attention import AttentionScores
from tfrec_tail.layers.base import visibility
from tfrec_tail.session_model import SessionModel

PLAIN = NetworkConfig.with_defaults(
    attention_units=16,
    softmax_attention=False,
    logit_scale=2.0,
    repeat_pointer=False,
    preference=False,
    rectification="scale",
    negatives=2048,
    learning_rate=0.01,
    weight_decay=0.1,
    **UNAIDED,
)
"""None of TailNet's additions. With `preference=true`, the mechanism is the paper's."""
PAIRWISE = PLAIN.with_defaults(
    loss="bpr", negatives=256, logit_scale=1.0, learning_rate=0.006, weight_decay=0.0, dropout=0.0
)
"""The same for the two factorisations."""


class Encoder(keras.layers.Layer):
    """A baseline's network, whose states and query are each as wide as an item's vector.

    Call arguments:
        embedded: `[rows, length, dim]`.
        items: int `[rows, length]`.
        starts: bool `[rows, length]`.

    Returns:
        The states `[rows, length, dim]` and the query. `last_only` shortens the query alone.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dim, self.attention_units = config.dim, config.attention_units
        # Rows are unrelated, so they share a mask. XLA's random numbers are slow on a CPU.
        self.drop = keras.layers.Dropout(config.dropout, noise_shape=(1, None, None))

    def sigmoid_attention(self, query_width: int) -> AttentionScores:
        """`q sigmoid(W1 query_t + W2 key_i + b)`, the form that NARM, STAMP and SR-GNN share."""
        attention = AttentionScores(self.attention_units, activation="sigmoid")
        attention.build((None, None, query_width), (None, None, self.dim))
        return attention

    def compute_output_shape(self, embedded_shape: Shape) -> tuple[Shape, Shape]:
        return embedded_shape, embedded_shape


class Baseline(SessionModel):
    """A model of an `encoder_class`, whose items' vectors may have any length."""

    encoder_class: ClassVar[type[Encoder]]
    unit_vectors = False

    def make_encoder(self) -> keras.Layer:
        return self.encoder_class(self.config)


class Linear(keras.layers.Layer):
    """`keras.layers.Dense`, with a gradient that XLA works out more quickly on a CPU."""

    def __init__(
        self, inputs: int, units: int, bias: bool = False, initializer: str = "glorot_uniform"
    ) -> None:
        super().__init__()
        self.kernel = self.add_weight((units, inputs), initializer, name="kernel")
        self.bias = self.add_weight((units,), "zeros", name="bias") if bias else None
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        outputs = products(inputs, self.kernel)
        return outputs if self.bias is None else outputs + self.bias


def means(chosen: Tensor, values: Tensor) -> Tensor:
    """The mean of the `values` `[rows, length, dim]` that each row of `chosen` marks, or zeros."""
    weights = ops.cast(chosen, values.dtype)
    return ops.matmul(weights / ops.maximum(ops.sum(weights, -1, keepdims=True), 1), values)


def prefix_means(values: Tensor, starts: Tensor, last_only: bool = False) -> Tensor:
    """The mean of `values` over each prefix."""
    return means(visibility(values, starts, None, last_only), values)
