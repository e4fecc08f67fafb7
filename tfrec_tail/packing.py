"""Packing sessions into rows of one length, so that XLA compiles once and little is padding."""

from collections.abc import Iterator

import numpy as np

from tfrec_core.arrays import PADDING, Array, concatenated_ranges, stable_order


def pack(
    session_starts: Array, session_lengths: Array, row_length: int, seed: int, multiple: int = 1
) -> tuple[Array, Array]:
    """Place every click that has a next click, once.

    A session with more such clicks than a row holds is cut into chunks, which start afresh.
    Empty rows make the number of rows a `multiple`.

    Returns:
        `[rows, row_length]` twice: each click's place in the log, or `PADDING`; and whether it
        starts a chunk. Each padded place counts as a start.
    """
    chunks_each = -(-(session_lengths - 1) // row_length)
    skipped = concatenated_ranges(np.zeros_like(chunks_each), chunks_each) * row_length
    firsts = np.repeat(session_starts, chunks_each) + skipped
    lengths = np.minimum(np.repeat(session_lengths - 1, chunks_each) - skipped, row_length)

    chance = np.random.default_rng(seed).integers(2**24, size=len(lengths))
    by_length = stable_order(lengths.astype(np.int64) << 24 | chance)
    counts = np.bincount(lengths, minlength=row_length + 1)
    next_of_length = np.cumsum(counts) - counts
    offsets = np.zeros_like(lengths)  # of each chunk, in all the rows laid end to end
    rows = 0
    for layout, repeats in _layouts(counts, row_length):
        column = 0
        for length in layout:
            chunks = by_length[next_of_length[length] :][:repeats]
            offsets[chunks] = (rows + np.arange(repeats)) * row_length + column
            next_of_length[length] += repeats
            column += length
        rows += repeats

    rows += -rows % multiple
    places = np.full(rows * row_length, PADDING, np.int32)
    places[concatenated_ranges(offsets, lengths)] = concatenated_ranges(firsts, lengths)
    starts = places == PADDING
    starts[offsets] = True
    return places.reshape(rows, row_length), starts.reshape(rows, row_length)


def _layouts(counts: Array, row_length: int) -> Iterator[tuple[list[int], int]]:
    """First-fit decreasing on the count of each length: a row's lengths, and how many such rows."""
    left = counts.copy()
    while left.any():
        layout: list[int] = []
        used = np.zeros_like(left)
        for length in range(row_length, 0, -1):
            used[length] = min(left[length], (row_length - sum(layout)) // length)
            layout += [length] * used[length]
        repeats = int(np.min(left[used > 0] // used[used > 0]))
        left -= repeats * used
        yield layout, repeats
