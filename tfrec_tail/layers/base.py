"""What the session layers share."""

from typing import Any, ClassVar

import keras
from keras import ops

from tfrec_core.arrays import Tensor

HIDDEN = -1e4
"""A logit whose exponential is 0, and which float16 can still hold."""


class SessionLayer(keras.layers.Layer):
    """A layer that passes masks on, and saves the constructor arguments named in `arguments`."""

    arguments: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in self.arguments}}


def distances(clicks: Tensor) -> Tensor:
    """`[length, length]`: `t - i`, for a tensor `[rows, length, ...]`."""
    steps = ops.arange(ops.shape(clicks)[1], dtype="int32")
    return steps[:, None] - steps[None, :]


def visibility(clicks: Tensor, starts: Tensor | None, mask: Tensor | None = None) -> Tensor:
    """Bool `[rows or 1, length, length]`: whether click `i` is in the prefix that ends at `t`."""
    visible = (distances(clicks) >= 0)[None]
    if starts is not None:
        session = ops.cumsum(ops.cast(starts, "int32"), axis=1)
        visible = ops.logical_and(visible, ops.equal(session[:, :, None], session[:, None, :]))
    return visible if mask is None else ops.logical_and(visible, mask[:, None, :])


def same_item(items: Tensor, visible: Tensor) -> Tensor:
    """Bool `[rows, length, length]`: the visible clicks `i` on the item `items[t]`."""
    return ops.logical_and(visible, ops.equal(items[:, :, None], items[:, None, :]))
