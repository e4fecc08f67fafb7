"""Two layers, not in the paper, for sessions that go back to an item."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.layers.attention import AttentionScores
from tfrec_tail.layers.base import (
    HIDDEN,
    SessionLayer,
    distances,
    ends,
    project,
    same_item,
    visibility,
)

MAX_GAP = 4
MAX_COUNT = 7


@keras.saving.register_keras_serializable("tfrec")
class RepeatEncoder(SessionLayer):
    """Adds a learned vector that says how long ago the session last clicked the same item.

    A GRU cannot tell `a b a` from `a b c` in a way that carries over to other items; with this it
    can. Gaps of `MAX_GAP` or more share a vector; first clicks and new items each have their own.

    Call arguments:
        embedded: `[rows, length, dim]`.
        items: int `[rows, length]`.
        starts: optional bool `[rows, length]`.

    Returns:
        `[rows, length, dim]`.
    """

    def build(self, embedded_shape: Shape) -> None:
        shape = (MAX_GAP + 2, embedded_shape[-1])
        self.vectors = self.add_weight(shape=shape, initializer="zeros", name="vectors")

    def call(
        self,
        embedded: Tensor,
        items: Tensor,
        starts: Tensor | None = None,
        embedded_mask: Tensor | None = None,
    ) -> Tensor:
        distance = distances(items)
        earlier = ops.logical_and(visibility(items, starts, embedded_mask), distance > 0)
        gaps = ops.where(same_item(items, earlier), ops.minimum(distance, MAX_GAP), MAX_GAP + 1)
        kind = ops.where(ops.any(earlier, axis=-1), ops.min(gaps, axis=-1), 0)
        one_hot = ops.one_hot(kind, MAX_GAP + 2, dtype=embedded.dtype)
        return embedded + project(one_hot, self.vectors)


@keras.saving.register_keras_serializable("tfrec")
class RepeatPointer(SessionLayer):
    """Whether the next click goes back to an earlier one, and to which, in one softmax.

    Args:
        units, max_distance: see `AttentionScores`.

    Call arguments:
        states: `[rows, length, units]`.
        query: `[rows, length, dim]`, whose product with an item's vector is that item's logit.
            With `last_only` it has the one place.
        embedded: `[rows, length, dim]`, the clicked items' vectors.
        items: int `[rows, length]`.
        starts: optional bool `[rows, length]`.

    Returns:
        `[rows, length, length + 1]`: for each prefix, the probability of going back to each
        click of the row and, last, that of choosing an item that the prefix does not hold.
    """

    arguments = ("units", "max_distance")

    def __init__(self, units: int, max_distance: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.max_distance = max_distance
        self.scores = AttentionScores(units, max_distance, **self.inherited)
        self.leave = keras.layers.Dense(
            1, kernel_initializer="zeros", bias_initializer="ones", **self.inherited
        )

    def build(self, states_shape: Shape, query_shape: Shape) -> None:
        width = states_shape[-1] + query_shape[-1]
        self.scores.build(states_shape, (None, None, width + MAX_COUNT))
        self.leave.build((None, None, width))
        self.affinity = self.add_weight(shape=(), initializer="ones", name="affinity")

    def call(
        self,
        states: Tensor,
        query: Tensor,
        embedded: Tensor,
        items: Tensor,
        starts: Tensor | None = None,
        states_mask: Tensor | None = None,
        last_only: bool = False,
    ) -> Tensor:
        repeats = same_item(items, visibility(items, starts, states_mask))
        count = ops.minimum(ops.sum(ops.cast(repeats, "int32"), axis=-1), MAX_COUNT)
        count = ops.one_hot(count - 1, MAX_COUNT, dtype=states.dtype)
        keys = ops.concatenate([states, embedded, count], axis=-1)
        back = self.scores(states, keys, last_only=last_only)
        back += ops.matmul(query, ops.swapaxes(embedded, 1, 2)) * self.affinity
        back = ops.where(visibility(items, starts, states_mask, last_only), back, HIDDEN)
        summary = ops.concatenate([ends(states, last_only), query], axis=-1)
        leave = project(summary, self.leave.kernel) + self.leave.bias
        return ops.softmax(ops.cast(ops.concatenate([back, leave], axis=-1), self.variable_dtype))
