"""What the models with a weight for each pair of items share."""

import numpy as np
from keras import ops
from scipy import sparse

from tfrec_core.arrays import Array, Tensor
from tfrec_core.room import require_bytes

BLOCK = 256
"""The rows of an items × items matrix that are worked on at once."""
SMALL_PROBABILITY = 1e-3


def soft_log(estimates: Tensor) -> Tensor:
    """The logarithm, bent below `SMALL_PROBABILITY` to keep negative estimates in order."""
    return ops.arcsinh(estimates / (2 * SMALL_PROBABILITY)) + float(np.log(SMALL_PROBABILITY))


def gram(rows: sparse.csr_array) -> Array:
    """`rows.T @ rows`, made in blocks: as a sparse matrix it could be twice as large."""
    columns = sparse.csr_array(rows.T)
    product = np.empty((rows.shape[1],) * 2, np.float32)
    for start in range(0, len(product), BLOCK):
        product[start : start + BLOCK] = (columns[start : start + BLOCK] @ rows).toarray()
    return product


def require_memory(size: int, copies: int, advice: str) -> None:
    """Refuse at once if this many matrices of `size` × `size` weights would not fit."""
    require_bytes(copies * 4 * size**2, f"A weight for each pair of {size:,} items", advice)
