"""Marking each click as head or tail."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.layers.base import SessionLayer


@keras.saving.register_keras_serializable("tfrec")
class TailEncoder(SessionLayer):
    """Equation 2: adds ones to the state of a click on a tail item, and zeros to the others.

    Args:
        learned: train the two vectors from those values, as section 2.2 suggests.

    Call arguments:
        states: `[rows, length, dim]`.
        is_tail: bool `[rows, length]`.

    Returns:
        `[rows, length, dim]`: `TE(v_i)`.
    """

    arguments = ("learned",)

    def __init__(self, learned: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.learned = learned

    def build(self, states_shape: Shape) -> None:
        options = {"shape": states_shape[-1:], "trainable": self.learned}
        self.head_vector = self.add_weight(initializer="zeros", name="head", **options)
        self.tail_vector = self.add_weight(initializer="ones", name="tail", **options)

    def call(self, states: Tensor, is_tail: Tensor) -> Tensor:
        tail = ops.cast(is_tail, states.dtype)[..., None]
        return states + tail * self.tail_vector + (1 - tail) * self.head_vector
