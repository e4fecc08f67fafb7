"""Top-k: from a score for every item to a list. Ties go to the lower, more popular, index."""

import tensorflow as tf

from tfrec_core.arrays import PADDING, Tensor

FILTERED = tf.float32.min
"""The score of an item that may not be shown. It is finite, since JSON has no infinity."""

BLOCK = 64
MIN_ITEMS_FOR_BLOCKS = 128 * BLOCK


def best_items(scores: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """The best `k[row]` scores of each row and their indices, each `[batch, largest k]`."""
    width = tf.minimum(tf.maximum(tf.reduce_max(k), 0), scores.shape[1])
    top_k = tf.math.top_k if scores.shape[1] < MIN_ITEMS_FOR_BLOCKS else _top_k_by_blocks
    top, indices = top_k(scores, width)
    return _first(top, indices, k)


def best_items_with_quota(
    scores: Tensor, k: Tensor, head_size: int, share: Tensor
) -> tuple[Tensor, Tensor]:
    """TailNet-proportion (section 4.2): `[k * share]` head items, and the rest from the tail.

    Where one group runs out of candidates, the other fills the list.
    """
    head, head_indices = best_items(scores[:, :head_size], k)
    tail, tail_indices = best_items(scores[:, head_size:], k)
    quota = tf.cast(tf.floor(tf.cast(k, tf.float32) * share + 0.5), tf.int32)
    quota = tf.minimum(
        tf.maximum(quota, k - list_lengths(tail_indices)), list_lengths(head_indices)
    )
    head, _ = _first(head, head_indices, quota)
    tail, _ = _first(tail, tail_indices, k - quota)

    top, places = tf.math.top_k(tf.concat([head, tail], axis=1), tf.maximum(tf.reduce_max(k), 0))
    indices = tf.concat([head_indices, tail_indices + head_size], axis=1)
    return _first(top, tf.gather(indices, places, batch_dims=1), k)


def head_share(history: Tensor, head_size: int) -> Tensor:
    """`[batch]`: the head's share of each history."""
    clicks = tf.reduce_sum(tf.cast(history != PADDING, tf.float32), axis=1)
    tail = tf.reduce_sum(tf.cast(history >= head_size, tf.float32), axis=1)
    return 1 - tf.math.divide_no_nan(tail, clicks)


def list_lengths(indices: Tensor) -> Tensor:
    """`[batch]`: the number of items in each padded list."""
    return tf.reduce_sum(tf.cast(indices != PADDING, tf.int32), axis=1)


def _top_k_by_blocks(scores: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """As `tf.math.top_k`, but quicker: the best `k` lie in the `k` blocks with the best maxima."""
    count = -(-scores.shape[1] // BLOCK)
    batch = tf.shape(scores)[0]
    padding = tf.fill([batch, count * BLOCK - scores.shape[1]], FILTERED)
    blocks = tf.reshape(tf.concat([scores, padding], axis=1), [batch, count, BLOCK])
    wanted = tf.minimum(k, count)
    chosen = tf.math.top_k(tf.reduce_max(blocks, axis=2), wanted).indices
    chosen = -tf.math.top_k(-chosen, wanted).values  # Back in their order, which decides ties.
    candidates = tf.gather(blocks, chosen, batch_dims=1)
    top, places = tf.math.top_k(tf.reshape(candidates, [batch, wanted * BLOCK]), k)
    return top, tf.gather(chosen, places // BLOCK, batch_dims=1) * BLOCK + places % BLOCK


def _first(scores: Tensor, indices: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Blank all but the first `count[row]` items, and every filtered one."""
    shown = (tf.range(tf.shape(scores)[1]) < count[:, None]) & (scores > FILTERED)
    return tf.where(shown, scores, FILTERED), tf.where(shown, indices, PADDING)
