"""Array types, and the index arithmetic that lists of lists need."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Any  # Keras has no type for "a tensor of the current back end".
Shape: TypeAlias = tuple[Any, ...]  # None stands for a size that varies.

PADDING = -1
"""The index that stands for no item: an unknown id, or an empty place in a list."""


def concatenated_ranges(starts: Array, lengths: Array) -> Array:
    """The ranges `start : start + length`, one after another.

    >>> concatenated_ranges(np.array([10, 20]), np.array([3, 2])).tolist()
    [10, 11, 12, 20, 21]
    """
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - before, lengths) + np.arange(lengths.sum()))
