"""Array types, and the index arithmetic that lists of lists need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Tensor = Any  # Keras has no type for "a tensor of the current back end".
type Shape = tuple[Any, ...]  # None stands for a size that varies.

PADDING = -1
"""The index that stands for no item: an unknown id, or an empty place in a list."""


def concatenated_ranges(starts: Array, lengths: Array) -> Array:
    """The ranges `start : start + length`, one after another.

    >>> concatenated_ranges(np.array([10, 20]), np.array([3, 2])).tolist()
    [10, 11, 12, 20, 21]
    """
    kind = np.result_type(starts, lengths)  # A large log stays in 32 bits.
    ranges = np.repeat(starts - (np.cumsum(lengths, dtype=kind) - lengths), lengths)
    ranges += np.arange(len(ranges), dtype=kind)
    return ranges


def run_starts(values: Array) -> Array:
    """Whether each value differs from the one before it."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def stable_order(*columns: Array) -> Array:
    """The int32 order that sorts by the first column, then by the next, and keeps ties in place.

    NumPy sorts plain integers ten times faster than it finds a stable order. So each pass sorts
    as many of a column's bits as fit beside a row's number.

    >>> stable_order(np.array([5, 5, 1, 5]), np.array([0.5, -2.0, 9.0, 0.5])).tolist()
    [2, 1, 0, 3]
    """
    size, order = len(columns[0]), None
    row_bits = size.bit_length()
    for column in reversed(columns if size else ()):
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        if order is None and np.all(column[1:] >= column[:-1]):
            continue
        least = column.min()
        for shift in range(0, (int(column.max()) - int(least)).bit_length(), 64 - row_bits):
            rows = column if order is None else column[order]
            packed = np.subtract(rows, least, dtype=np.uint64, casting="unsafe")
            del rows
            packed >>= shift
            packed <<= row_bits
            packed |= np.arange(size, dtype=np.uint32)
            packed.sort()
            packed &= (1 << row_bits) - 1
            order = packed.astype(np.int32) if order is None else order[packed.view(np.int64)]
    return np.arange(size, dtype=np.int32) if order is None else order


def is_first(values: Array) -> Array:
    """Whether each value is the first of its kind."""
    order = stable_order(values)
    marks = np.empty(len(values), bool)
    marks[order] = run_starts(values[order])
    return marks
