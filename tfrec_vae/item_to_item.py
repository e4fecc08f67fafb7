"""A weight for each pair of items: what EASE, cSLIM and the VAE's second path share."""

import duckdb
import keras
import numpy as np
import tensorflow as tf
from keras import ops
from scipy import sparse

from tfrec_core.arrays import Array, Tensor
from tfrec_core.errors import TfrecError
from tfrec_vae.history_model import sum_rows

L2_CANDIDATES = tuple(200 * 2.0**power for power in range(-7, 8))
BLOCK = 256
"""The rows of an items × items matrix that are worked on at once."""
COPIES = 4
"""How many such matrices a run holds at its peak."""
SMALL_PROBABILITY = 1e-3


class ItemToItem(keras.layers.Layer):
    """Scores an item by the sum of its weights from each item of the history.

    Args:
        size: how many of the most popular items have weights.
        advice: what to tell a user whose memory is too small for that.
    """

    def __init__(self, size: int, advice: str) -> None:
        super().__init__()
        _require_memory(size, advice)
        self.size = size
        self.matrix = self.add_weight(
            shape=(size, size), initializer="zeros", trainable=False, name="matrix"
        )
        self.built = True

    def estimate(self, histories: tf.SparseTensor) -> Tensor:
        """`[batch, size]`: roughly, the probability that each item is in the history."""
        shape = [histories.dense_shape[0], self.size]
        return sum_rows(tf.sparse.slice(histories, [0, 0], shape), self.matrix)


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


def _require_memory(size: int, advice: str) -> None:
    # DuckDB allows itself 80% of the memory, and knows of a container's limit.
    with duckdb.connect() as db:
        query = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        [(available,)] = db.sql(query).fetchall()
    if (needed := COPIES * 4 * size**2) > available:
        raise TfrecError(
            f"A weight for each pair of {size:,} items needs {needed / 1e9:,.1f} GB of memory, and "
            f"this machine can spare {available / 1e9:,.1f} GB. {advice}"
        )
