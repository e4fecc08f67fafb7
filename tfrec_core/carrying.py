"""Carrying what a model has learned over to another catalogue."""

from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING

if TYPE_CHECKING:
    from tfrec_core.recommender import Recommender


def are_alike(source: Recommender, copy: Recommender) -> bool:
    """Whether their weights have the same shapes, but for the number of items."""

    def shapes(model: Recommender) -> list[tuple[int, ...]]:
        return [tuple(w.shape[_is_item_table(model, w) :]) for w in _lasting_weights(model)]

    return shapes(source) == shapes(copy)


def carry_weights(source: Recommender, copy: Recommender) -> None:
    """Give `copy` the weights of `source`. An item that only `copy` has keeps its own rows."""
    old_rows = source.vocabulary.indices(copy.vocabulary.ids)
    fresh = np.flatnonzero(old_rows == PADDING)
    for new, old in zip(_lasting_weights(copy), _lasting_weights(source), strict=True):
        values = tf.convert_to_tensor(old)
        if _is_item_table(source, old) and copy.vocabulary is not source.vocabulary:
            values = tf.gather(values, old_rows.clip(min=0))
            starts = tf.gather(tf.convert_to_tensor(new), fresh)
            values = tf.tensor_scatter_nd_update(values, fresh[:, None], starts)
        new.assign(values)


def _is_item_table(model: Recommender, weight: keras.Variable) -> bool:
    return any(weight is table for table in model.item_tables())


def _lasting_weights(model: Recommender) -> list[keras.Variable]:
    left_out = set(map(id, [model.rarity, *model.log_specific_weights()]))
    return [weight for weight in model.weights if id(weight) not in left_out]
