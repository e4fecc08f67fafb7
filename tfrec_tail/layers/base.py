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

    @property
    def inherited(self) -> dict[str, Any]:
        """Options for an inner layer. Keras would leave it trainable in a layer made frozen."""
        return {"dtype": self.dtype_policy, "trainable": self.trainable}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in self.arguments}}


def ends(by_click: Tensor, last_only: bool) -> Tensor:
    """The clicks `t` of `[rows, length, ...]` that end a wanted prefix: all, or the last."""
    return by_click[:, -1:] if last_only else by_click


def project(inputs: Tensor, kernel: Tensor) -> Tensor:
    """`inputs @ kernel`, in fewer ops than `ops.matmul` exports. oneDNN is slow at `einsum`."""
    if kernel.shape[1] == 1:
        return ops.sum(inputs * ops.squeeze(kernel, 1), axis=-1, keepdims=True)
    flat = ops.matmul(ops.reshape(inputs, (-1, kernel.shape[0])), kernel)
    return ops.reshape(flat, (-1, ops.shape(inputs)[1], kernel.shape[1]))


def distances(clicks: Tensor) -> Tensor:
    """`[1, length, length]`: `t - i`, for a tensor `[rows, length, ...]`."""
    steps = ops.arange(ops.shape(clicks)[1], dtype="int32")[None]
    return steps[:, :, None] - steps


def visibility(
    clicks: Tensor, starts: Tensor | None, mask: Tensor | None = None, last_only: bool = False
) -> Tensor:
    """Bool `[rows or 1, length, length]`: whether click `i` is in the prefix that ends at `t`."""
    if last_only and mask is not None:
        raise ValueError("last_only takes no mask. Pad on the left, and give starts.")
    if starts is None:
        visible = distances(clicks) >= 0
    else:  # From `starts` alone, so that an export works it out once for all its layers.
        session = ops.cumsum(ops.cast(starts, "int32"), axis=1)
        same_session = ops.equal(session[:, :, None], session[:, None, :])
        visible = ops.logical_and(distances(starts) >= 0, same_session)
    return ends(visible, last_only) if mask is None else ops.logical_and(visible, mask[:, None, :])


def same_item(items: Tensor, visible: Tensor) -> Tensor:
    """Bool `[rows, length, length]`: the visible clicks `i` on the item `items[t]`."""
    return ops.logical_and(visible, ops.equal(items[:, :, None], items[:, None, :]))
