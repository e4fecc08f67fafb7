"""Handing a model to TensorFlow Recommenders, which is the `tfrs` extra.

`docs/reuse.md` says where retrieval by dot product differs from the model's own ranking.
"""

import os
from typing import Any

import tensorflow as tf

from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Recommender
from tfrec_core.requests import HISTORIES_SPEC
from tfrec_core.vectors import HistoryEncoder

# It needs tf.keras to be Keras 2. `import keras`, which tfrec uses, stays Keras 3.
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
try:
    import tensorflow_recommenders as tfrs
except ImportError as error:
    raise TfrecError(
        'TensorFlow Recommenders cannot be imported. Install the extra, with pip install ".[tfrs]" '
        "in a clone, and set TF_USE_LEGACY_KERAS=1 before Python starts."
    ) from error


class QueryEncoder(tf.Module):
    """`model.embed` as a frozen TFRS query model: string `[batch, length]` to `[batch, width]`."""

    def __init__(self, model: Recommender) -> None:
        super().__init__()
        encoder = HistoryEncoder(model)
        # Keras 2 saves what a module tracks, and cannot save a Keras 3 layer.
        self._tracked = [encoder.table, *(w.value for w in encoder.weights)]
        self._encode = encoder.model.compiled_embed

    def __call__(self, items: Any) -> tf.Tensor:
        return self._encode(items)


def candidates(model: Recommender, batch_size: int = 4096) -> tf.data.Dataset:
    """Batches of `(ids, vectors)`, for `index_from_dataset` or `FactorizedTopK`."""
    vectors = model.item_vectors()
    pairs = (model.vocabulary.ids, vectors.to_numpy())
    return tf.data.Dataset.from_tensor_slices(pairs).batch(batch_size)


def brute_force_index(model: Recommender, k: int = 20) -> Any:
    """A `BruteForce` index, which maps padded histories of raw ids to `(scores, ids)`."""
    index = tfrs.layers.factorized_top_k.BruteForce(QueryEncoder(model), k)
    index.index_from_dataset(candidates(model))
    # Keras 2 saves a model for the shape of its first call, so make that one any length.
    tf.function(index, autograph=False).get_concrete_function(HISTORIES_SPEC)
    return index
