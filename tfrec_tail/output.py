"""From an encoded prefix to the probability of each next item, in full or from a sample."""

import math
from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from tfrec_core.arrays import PADDING, Tensor
from tfrec_tail.layers.base import HIDDEN

LEAST_FACTOR = 0.02
_TINY = 1e-30


class Prefixes(NamedTuple):
    """What a model makes of some prefixes, one a row, before it looks at the catalogue."""

    query: Tensor  # [prefixes, dim]
    factors: Tensor | None  # [prefixes, 2], from the preference mechanism
    seen: Tensor  # int [prefixes, length]: the prefix's items, and PADDING elsewhere
    pointer: Tensor | None  # [prefixes, length + 1], from the repeat pointer


def share_out(logits: Tensor, total: Tensor) -> Tensor:
    """The log of each item's part of a `total` probability, by a softmax."""
    return ops.log_softmax(logits) + safe_log(total)


def log_probabilities(
    prefixes: Prefixes, logits: Tensor, share_out: Callable[[Tensor, Tensor], Tensor] = share_out
) -> Tensor:
    """`[prefixes, items]`, from the logits of the whole catalogue.

    With a repeat pointer, that gives the probabilities of the seen items, and `share_out` divides
    what is left among the others.
    """
    if prefixes.pointer is None:
        return share_out(logits, 1.0)
    seen = prefixes.seen
    back, leave = prefixes.pointer[:, :-1], prefixes.pointer[:, -1:]
    scores = share_out(_hide(logits, seen), leave)
    # Padding stands in for one of the seen items, so that it writes what is written anyway.
    seen = ops.where(seen == PADDING, ops.max(seen, axis=1, keepdims=True), seen)
    repeats = ops.sum(ops.where(seen[:, :, None] == seen[:, None, :], back[:, None, :], 0.0), -1)
    return ops.scatter_update(scores, cells(seen), ops.reshape(safe_log(repeats), [-1]))


def sampled_log_likelihood(
    prefixes: Prefixes,
    targets: Tensor,
    target_logits: Tensor,
    negative_logits: Tensor,
    hidden_slots: Tensor,
) -> Tensor:
    """`[prefixes]`: an estimate of each target's entry in `log_probabilities`.

    Args:
        prefixes: the encoded prefixes.
        targets: int `[prefixes]`.
        target_logits: `[prefixes]`.
        negative_logits: `[prefixes, negatives]`, less the log of each one's chance of being drawn.
        hidden_slots: int `[prefixes, any]`, the negatives to leave out, or `PADDING`: the target
            and, with a repeat pointer, the seen items.
    """
    others = ops.logsumexp(_hide(negative_logits, hidden_slots), axis=1)
    as_new = ops.log_sigmoid(target_logits - others)
    if prefixes.pointer is None:
        return as_new
    is_target = prefixes.seen == targets[:, None]
    as_repeat = safe_log(ops.sum(ops.where(is_target, prefixes.pointer[:, :-1], 0.0), axis=1))
    return ops.where(
        ops.any(is_target, axis=1), as_repeat, as_new + safe_log(prefixes.pointer[:, -1])
    )


def pairwise_losses(
    target_logits: Tensor, negative_logits: Tensor, log_chances: Tensor, hidden_slots: Tensor
) -> Tensor:
    """`[prefixes]`: BPR's `-ln sigmoid(target - other)`, on average over the whole catalogue.

    Each negative stands for as many items as one over its chance of being drawn.
    """
    margins = _hide(negative_logits, hidden_slots) - target_logits[:, None]
    return ops.sum(ops.softplus(margins) * ops.softmax(-log_chances), axis=1)


def preference_losses(factors: Tensor, is_tail: Tensor) -> Tensor:
    """`[prefixes]`: the cross-entropy of `R_tail` as the chance that the target is in the tail."""
    return -safe_log(ops.where(is_tail, factors[:, 1], factors[:, 0]))


def saturation_losses(factors: Tensor) -> Tensor:
    """`[prefixes]`: 0, unless a factor is below `LEAST_FACTOR`.

    In `c ⊙ R`, a factor of 0 leaves no gradient for its items or for itself, and never recovers.
    """
    return ops.relu(math.log(LEAST_FACTOR) - safe_log(ops.min(factors, axis=1)))


def _hide(logits: Tensor, columns: Tensor) -> Tensor:
    """Take some columns of each row out of a softmax. An addition costs its gradient nothing."""
    penalty = ops.reshape(ops.where(columns == PADDING, 0.0, HIDDEN), [-1])
    return ops.scatter_update(logits, cells(ops.maximum(columns, 0)), penalty, reduction="add")


def cells(columns: Tensor) -> Tensor:
    """`[rows × any, 2]`: the places in a matrix of these `columns` `[rows, any]`."""
    rows = ops.arange(ops.shape(columns)[0], dtype="int32")[:, None] + ops.zeros_like(columns)
    return ops.reshape(ops.stack([rows, columns], axis=-1), [-1, 2])


def safe_log(probabilities: Tensor) -> Tensor:
    """A logarithm that is finite at 0."""
    return ops.log(probabilities + _TINY)
