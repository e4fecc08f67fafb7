"""The additive attention of equations 3 and 5."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.layers.base import HIDDEN, SessionLayer, distances, ends, project, visibility


@keras.saving.register_keras_serializable("tfrec")
class AttentionScores(SessionLayer):
    """`alpha[t, i] = W0 tanh(W1 v_t + W2 key_i + b)`, for every pair of clicks in a row.

    Args:
        units: the width inside the tanh. The cost is `length² × units`.
        max_distance: if not 0, add a learned bias for each distance `t - i` up to this one.
        activation: the name of a function to use in place of the tanh.

    Call arguments:
        states: `[rows, length, dim]`.
        keys: `[rows, length, any dim]`.

    Returns:
        `[rows, length, length]`, unmasked.
    """

    arguments = ("units", "max_distance", "activation")

    def __init__(
        self, units: int, max_distance: int = 0, activation: str = "tanh", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.max_distance = max_distance
        self.activation = activation

    def build(self, states_shape: Shape, keys_shape: Shape) -> None:
        self.w0 = self.add_weight(shape=(self.units, 1), name="w0")
        self.w1 = self.add_weight(shape=(states_shape[-1], self.units), name="w1")
        self.w2 = self.add_weight(shape=(keys_shape[-1], self.units), name="w2")
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")
        if self.max_distance:
            self.distance_bias = self.add_weight(
                shape=(self.max_distance + 1,), initializer="zeros", name="distance_bias"
            )

    def call(self, states: Tensor, keys: Tensor, last_only: bool = False) -> Tensor:
        from_last = project(ends(states, last_only), self.w1) + self.bias
        pairs = from_last[:, :, None] + project(keys, self.w2)[:, None]
        flat = ops.reshape(keras.activations.get(self.activation)(pairs), (-1, self.units))
        scores = ops.reshape(ops.matmul(flat, self.w0), ops.shape(pairs)[:-1])
        if self.max_distance:
            # A product and not a lookup: Adam mishandles a lookup's gradient when an index repeats.
            distance = ops.minimum(ends(distances(states), last_only), self.max_distance)
            one_hot = ops.one_hot(distance, self.max_distance + 1, dtype=scores.dtype)
            scores += ops.sum(one_hot * self.distance_bias, axis=-1)
        return scores


@keras.saving.register_keras_serializable("tfrec")
class AttentionPooling(SessionLayer):
    """Equation 5 up to `[S_l; S_g]`: the last state, beside a weighted sum of the prefix.

    Args:
        units: the width of the attention. The paper's equals the states' width.
        normalize: put the weights through a softmax. The paper does not.
        max_distance: see `AttentionScores`. The paper's is 0.

    Call arguments:
        states: `[rows, length, dim]`.
        values: optional `[rows, length, value dim]`, summed in place of the states.
        starts: optional bool `[rows, length]`.

    Returns:
        `[rows, length, dim + value dim]`.
    """

    arguments = ("units", "normalize", "max_distance")

    def __init__(
        self, units: int, normalize: bool = False, max_distance: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.normalize = normalize
        self.max_distance = max_distance
        self.scores = AttentionScores(units, max_distance, **self.inherited)

    def build(self, states_shape: Shape) -> None:
        self.scores.build(states_shape, states_shape)

    def call(
        self,
        states: Tensor,
        values: Tensor | None = None,
        starts: Tensor | None = None,
        mask: Tensor | None = None,
        states_mask: Tensor | None = None,
        last_only: bool = False,
    ) -> Tensor:
        visible = visibility(states, starts, states_mask if mask is None else mask, last_only)
        scores = self.scores(states, states, last_only=last_only)
        weights = ops.where(visible, scores, HIDDEN if self.normalize else 0.0)
        if self.normalize:
            weights = ops.softmax(weights)
        pooled = ops.matmul(weights, states if values is None else values)
        return ops.concatenate([ends(states, last_only), pooled], axis=-1)
