"""The session encoder."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.products import products
from tfrec_tail.layers.base import SessionLayer


@keras.saving.register_keras_serializable("tfrec")
class SessionGRU(SessionLayer):
    """Equation 1: a GRU without biases whose state returns to zero at each session's start.

    Call arguments:
        embedded: `[rows, length, dim]`, the clicked items' vectors.
        starts: optional bool `[rows, length]`.

    Returns:
        `[rows, length, units]`: the states `v_t`.
    """

    arguments = ("units",)

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        cell = _Step(units, **self.inherited)
        self.loop = keras.layers.RNN(cell, return_sequences=True, **self.inherited)

    def build(self, embedded_shape: Shape) -> None:
        # W_r, W_z and W_h are split by what they multiply, so the inputs' share is one product.
        shape = (3 * self.units, embedded_shape[-1])
        self.input_kernel = self.add_weight(shape=shape, initializer=_passing_input, name="input")
        self.loop.build((None, None, 3 * self.units + 2))

    def call(
        self,
        embedded: Tensor,
        starts: Tensor | None = None,
        mask: Tensor | None = None,
        embedded_mask: Tensor | None = None,
    ) -> Tensor:
        mask = embedded_mask if mask is None else mask
        ones = ops.ones_like(embedded[..., :1])
        carried = ones if starts is None else 1 - ops.cast(starts, ones.dtype)[..., None]
        present = ones if mask is None else ops.cast(mask, ones.dtype)[..., None]
        inputs = products(embedded, self.input_kernel)
        return self.loop(ops.concatenate([inputs, carried, present], axis=-1))

    def compute_output_shape(self, embedded_shape: Shape) -> Shape:
        return (*embedded_shape[:-1], self.units)


def _passing_input(shape: Shape, dtype: str) -> Tensor:
    """Random gates, and a candidate state that starts as the item's own vector."""
    units, dim = shape[0] // 3, shape[1]
    gates = keras.initializers.GlorotUniform()((2 * units, dim), dtype)
    return ops.concatenate([gates, ops.eye(units, dim, dtype=dtype)])


class _Step(keras.layers.Layer):
    """One click of equation 1. It is an RNN cell because XLA cannot differentiate `ops.scan`."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size = units

    def build(self, click_shape: Shape) -> None:
        units = self.state_size
        self.gate_kernel = self.add_weight(shape=(units, 2 * units), name="gates")
        self.state_kernel = self.add_weight(shape=(units, units), name="state")

    def call(self, click: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        units = self.state_size
        gates, candidate, carried, present = ops.split(
            click, [2 * units, 3 * units, 3 * units + 1], axis=-1
        )
        state = states[0] * carried
        reset, update = ops.split(ops.sigmoid(gates + ops.matmul(state, self.gate_kernel)), 2, -1)
        candidate = ops.tanh(candidate + ops.matmul(reset * state, self.state_kernel))
        state += present * update * (candidate - state)
        return state, [state]
