"""Scoring items, with the head and the tail weighted by the session's preference."""

from typing import Any, Literal

import keras
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_core.products import products
from tfrec_tail.layers.base import SessionLayer


@keras.saving.register_keras_serializable("tfrec")
class Rectification(SessionLayer):
    """The logits of equation 6, `c ⊙ R`, where `c` is the query's product with each item's vector.

    The query is rectified, not the scores, which saves a pass over the whole catalogue.

    Args:
        form: `"scale"` is the paper's `c ⊙ R`. `"shift"` is `c + ln R`, which scales the
            probabilities instead, so a larger factor always helps its items.

    Call arguments:
        query: `[..., dim]`.
        factors: `[..., 2]`, from `PreferenceMechanism`.
        item_vectors: `[items, dim]`, the head first.
        head_size: a Python int, passed by name.

    Returns:
        `[..., items]`.
    """

    arguments = ("form",)

    def __init__(self, form: Literal["scale", "shift"] = "scale", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if form not in ("scale", "shift"):
            raise ValueError(f"form is {form!r}. Use 'scale' or 'shift'.")
        self.form = form

    def call(
        self,
        query: Tensor,
        factors: Tensor,
        item_vectors: Tensor,
        head_size: int,
        training: bool = False,
    ) -> Tensor:
        if self.form == "scale":
            head = products(query * factors[..., :1], item_vectors[:head_size])
            tail = products(query * factors[..., 1:], item_vectors[head_size:])
            return ops.concatenate([head, tail], axis=-1)
        if training:  # As two more columns of the product, the shifts' gradient costs nothing.
            folded = self.fold_queries(query, factors)
            return products(folded, self.fold_items(item_vectors, head_size))
        shifts, is_tail = _log(factors), _is_tail(item_vectors, head_size)
        return products(query, item_vectors) + ops.where(is_tail, shifts[..., 1:], shifts[..., :1])

    def fold_queries(self, query: Tensor, factors: Tensor) -> Tensor:
        """`[..., width]`, whose product with `fold_items` is this layer's output."""
        if self.form == "shift":
            return ops.append(query, _log(factors), -1)
        return ops.append(query * factors[..., :1], query * factors[..., 1:], -1)

    def fold_items(self, item_vectors: Tensor, head_size: int) -> Tensor:
        """`[items, width]`. The width is `dim + 2` for a shift, and `2 × dim` for a scale."""
        is_tail = ops.cast(_is_tail(item_vectors, head_size), "int32")
        groups = ops.one_hot(is_tail, 2, dtype=item_vectors.dtype)
        if self.form == "shift":
            return ops.append(item_vectors, groups, -1)
        return ops.append(item_vectors * groups[:, :1], item_vectors * groups[:, 1:], -1)

    def paired(self, query: Tensor, factors: Tensor, vectors: Tensor, is_tail: Tensor) -> Tensor:
        """`[...]`: the logit of one item for each query, given its vector `[..., dim]`."""
        score = ops.sum(query * vectors, axis=-1)
        factor = ops.where(is_tail, factors[..., 1], factors[..., 0])
        return score + _log(factor) if self.form == "shift" else score * factor


def _is_tail(item_vectors: Tensor, head_size: int) -> Tensor:
    return ops.arange(item_vectors.shape[0]) >= head_size


def _log(factors: Tensor) -> Tensor:
    return ops.log(factors + keras.config.epsilon())
