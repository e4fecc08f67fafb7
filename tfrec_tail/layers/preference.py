"""How much a session wants the head, and how much the tail."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.layers.attention import AttentionPooling
from tfrec_tail.layers.base import SessionLayer, project
from tfrec_tail.layers.tail_encoder import TailEncoder


@keras.saving.register_keras_serializable("tfrec")
class PreferenceMechanism(SessionLayer):
    """Equations 3 and 4: the rectification factors of each prefix, from any encoder's states.

    Args:
        units, normalize: see `AttentionPooling`.
        learned_tail_vectors: see `TailEncoder`.

    Call arguments:
        states: `[rows, length, dim]`.
        is_tail: bool `[rows, length]`.
        starts: optional bool `[rows, length]`.

    Returns:
        `[rows, length, 2]`: `R_head` and `R_tail`, which add up to 1.
    """

    arguments = ("units", "normalize", "learned_tail_vectors")

    def __init__(
        self, units: int, normalize: bool = False, learned_tail_vectors: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.normalize = normalize
        self.learned_tail_vectors = learned_tail_vectors
        self.tail_encoder = TailEncoder(learned_tail_vectors, **self.inherited)
        self.pooling = AttentionPooling(units, normalize, **self.inherited)

    def build(self, states_shape: Shape) -> None:
        self.tail_encoder.build(states_shape)
        self.pooling.build(states_shape)
        # Zeros start every session undecided, where the sigmoid is steepest.
        self.w3 = self.add_weight(shape=(2 * states_shape[-1], 1), initializer="zeros", name="w3")

    def call(
        self,
        states: Tensor,
        is_tail: Tensor,
        starts: Tensor | None = None,
        states_mask: Tensor | None = None,
        last_only: bool = False,
    ) -> Tensor:
        marked = self.tail_encoder(states, is_tail)
        pooled = self.pooling(marked, starts=starts, states_mask=states_mask, last_only=last_only)
        preference = ops.cast(project(pooled, self.w3), self.variable_dtype)
        return ops.sigmoid(ops.concatenate([preference, -preference], axis=-1))
