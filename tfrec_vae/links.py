"""Solving for the item path: SLIM, cut down to each item's strongest links."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tfrec_core.arrays import Array
from tfrec_vae.item_to_item import BLOCK, gram
from tfrec_vae.slim import slim_weights

L1 = 1.0
TOLERANCE = 0.05
L2_PER_POSITIVE = 0.5
L2_PER_USER = 0.3
"""An item's L2 penalty is these times the mean length of a history and its number of users."""
POPULARITY_EXPONENT = 0.1
"""Each weight is scaled by this power of its source's popularity over its target's."""


def strongest_links(
    positives: sparse.csr_array, vectors: Array, links: int, max_group: int
) -> tuple[Array, Array]:
    """The targets and the strengths of each item's `links` strongest links, `[items, links]`.

    A catalogue of more than `max_group` items is solved in groups of items whose `vectors` are
    alike. The most popular items are in every group.
    """
    size = positives.shape[1]
    shared = 0 if size <= max_group else max_group // 4
    targets, strengths = np.zeros((size, links), np.int32), np.zeros((size, links), np.float32)
    for number, group in enumerate(_alike(np.arange(shared, size), vectors, max_group - shared)):
        items = np.append(np.arange(shared), np.sort(group))
        weights = path_weights(positives, items)
        for start in range(0, len(items), BLOCK):
            rows, found = items[start : start + BLOCK], weights[start : start + BLOCK].toarray()
            if number:
                found[rows < shared, :shared] = 0  # The first group has given these.
            targets[rows], strengths[rows] = _strongest(
                np.hstack([targets[rows], np.broadcast_to(items, found.shape)]),
                np.hstack([strengths[rows], found]),
                links,
            )
    return targets, strengths


def path_weights(positives: sparse.csr_array, items: Array) -> sparse.csr_array:
    """SLIM's weights among `items`, with three changes.

    A long history counts for less, since each of its pairs says less. An item's penalty grows
    with its popularity, as it would under dropout. And links into rare items are raised a little.
    """
    lengths = np.maximum(positives.sum(axis=1), 1)
    user_weights = lengths**-0.5 * lengths.sum() / np.sum(lengths**0.5)
    positives = positives[:, items]
    counts = np.maximum(positives.sum(axis=0), 1)
    weighted = sparse.diags_array(np.sqrt(user_weights, dtype=np.float32)) @ positives
    l2 = L2_PER_POSITIVE * lengths.mean() + L2_PER_USER * counts
    weights = slim_weights(gram(sparse.csr_array(weighted)), L1, l2, TOLERANCE)
    scales = counts**POPULARITY_EXPONENT
    return sparse.csr_array(sparse.diags_array(scales) @ weights @ sparse.diags_array(1 / scales))


def _strongest(targets: Array, strengths: Array, links: int) -> tuple[Array, Array]:
    best = np.argpartition(-strengths, links - 1)[:, :links]
    return np.take_along_axis(targets, best, 1), np.take_along_axis(strengths, best, 1)


def _alike(items: Array, vectors: Array, size: int) -> Iterator[Array]:
    """Groups of at most `size`, by halving `items` along their directions' greatest spread."""
    if len(items) <= size:
        yield items
        return
    directions = vectors[items] / np.linalg.norm(vectors[items], axis=1, keepdims=True)
    directions -= directions.mean(axis=0)
    widest = np.linalg.eigh(directions.T @ directions).eigenvectors[:, -1]
    for half in np.array_split(items[np.argsort(directions @ widest)], 2):
        yield from _alike(half, vectors, size)
