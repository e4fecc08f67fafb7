"""From raw ids to item indices, inside a graph."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrec_core.arrays import PADDING, Tensor
from tfrec_core.requests import IdLists
from tfrec_core.vocabulary import Vocabulary


class Known(NamedTuple):
    """The ids of some `IdLists` that are in the vocabulary."""

    rows: Tensor  # int32 [known ids]
    indices: Tensor  # int32 [known ids]

    def cells(self) -> Tensor:
        """`[known ids, 2]`: each one's place in a matrix of scores."""
        return tf.stack(self, axis=1)

    def last(self, counts: Tensor, max_length: int) -> Tensor:
        """`[batch, length]`: the end of each list, padded on the left to at least one place."""
        length = tf.maximum(tf.minimum(tf.reduce_max(counts), max_length), 1)
        steps_back, counts = tf.range(length - 1, -1, -1), counts[:, None]
        places = tf.where(steps_back < counts, tf.cumsum(counts) - steps_back, 0)
        return tf.gather(tf.concat([[PADDING], self.indices], axis=0), places)


class Lookup:
    """A vocabulary as a hash table."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        numbers = np.arange(len(vocabulary), dtype=np.int32)
        with tf.init_scope():  # It may first be wanted while a function is traced.
            # A static table's ids would be part of an export's graph, which cannot pass 2 GB.
            self.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, PADDING)
            self.table.insert(tf.constant(vocabulary.ids, tf.string), numbers)

    def known(self, lists: IdLists) -> Known:
        """`lists` without their padding and their unknown ids."""
        indices = self.table.lookup(tf.convert_to_tensor(lists.ids, tf.string))
        indices = tf.ensure_shape(indices, [None])
        places = tf.where(indices != PADDING)
        return Known(tf.gather_nd(lists.rows, places), tf.gather_nd(indices, places))


def row_counts(rows: Tensor, batch: Tensor) -> Tensor:
    """`[batch]`: how often each row is named in `rows`."""
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, batch)
