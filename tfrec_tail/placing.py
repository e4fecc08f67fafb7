"""First vectors for items, near those of the items that they are clicked with."""

import numpy as np
from scipy import sparse

from tfrec_core.arrays import Array

ROUNDS = 4
LEAST_SPREAD = 1e-3
"""A catalogue with fewer items than dimensions has directions without any spread."""


def placed(vectors: Array, transitions: sparse.csr_array, is_free: Array) -> Array:
    """`[items, dim]` unit vectors, whose free rows have moved towards their neighbours'.

    When all are free, each round also evens out their spread, or they would end in one place.
    """
    links = transitions + transitions.T
    scales = sparse.diags_array((links.sum(axis=1) + 1e-6) ** -0.5, dtype=np.float32)
    links = sparse.csr_array(scales @ links @ scales, dtype=np.float32)[is_free]
    vectors = _unit(vectors)
    for _ in range(ROUNDS):
        moved = vectors[is_free] + _unit(links @ vectors)
        moved = _unit(_whitened(moved) if is_free.all() else moved)
        has_direction = np.linalg.norm(moved, axis=1) > 0.999  # Two lone items can cancel out.
        vectors[np.flatnonzero(is_free)[has_direction]] = moved[has_direction]
    return vectors


def _whitened(vectors: Array) -> Array:
    vectors = vectors - vectors.mean(axis=0)
    spreads, axes = np.linalg.eigh(vectors.T @ vectors)
    spreads = np.maximum(spreads, LEAST_SPREAD * spreads[-1] + 1e-12)
    return np.asarray(vectors @ (axes / np.sqrt(spreads) @ axes.T))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
