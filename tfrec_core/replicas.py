"""What training on several replicas needs beyond `tf.distribute` itself."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Array, Tensor

Batch = dict[str, Tensor]
type Strategy = tf.distribute.Strategy


def is_distributed(strategy: Strategy) -> bool:
    """Whether a step runs on several replicas, or may: a cluster of one still has collectives."""
    return strategy.num_replicas_in_sync > 1 or strategy.cluster_resolver is not None


def is_chief(strategy: Strategy) -> bool:
    """Whether this is the one process that writes files."""
    return strategy.cluster_resolver is None or bool(strategy.extended.should_checkpoint)


def gathered(strategy: Strategy, numbers: Sequence[float]) -> Array:
    """`[replicas, numbers]`: each worker's `numbers`, the chief's first. All must call it."""
    row = np.array([numbers], np.float64)
    if strategy.cluster_resolver is None:
        return row
    return np.asarray(_gatherer(strategy)(row))


@cache
def _gatherer(strategy: Strategy) -> Callable[[Array], Tensor]:
    def gather(row: Tensor) -> Tensor:
        return strategy.gather(strategy.run(tf.identity, (row,)), axis=0)

    signature = [tf.TensorSpec([1, None], tf.float64)]
    function: Callable[[Array], Tensor] = tf.function(gather, signature, autograph=False)
    return function


def by_replica(dataset: tf.data.Dataset, replicas: int, shared: Collection[str]) -> tf.data.Dataset:
    """Each batch with a first axis for `tf.distribute` to deal out, one place for each replica.

    A replica gets its share of the rows, and the whole of the entries that are `shared`.
    """

    @tf.autograph.experimental.do_not_convert
    def dealt(batch: Batch) -> Batch:
        return {
            name: tf.stack([each] * replicas if name in shared else tf.split(each, replicas))
            for name, each in batch.items()
        }

    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return dataset.map(dealt).with_options(options)


def driver(strategy: Strategy, step: Callable[[Batch], Batch]) -> Callable[[Iterator[Any]], Batch]:
    """Runs `step` on each replica's part of the next batch, and gives this worker's first logs."""

    def on_replica(batch: Batch) -> Batch:
        return step({name: tf.squeeze(each, 0) for name, each in batch.items()})

    @tf.function(autograph=False)
    def run(batch: Batch) -> Batch:
        logs: Batch = strategy.experimental_local_results(strategy.run(on_replica, (batch,)))[0]
        return logs

    return lambda batches: run(next(batches))


def part_seeds(model: keras.Model) -> None:
    """Give each replica random numbers of its own. Mirrored seeds would draw the same."""

    def shift() -> None:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        for layer in model._flatten_layers():
            for generator in layer._seed_generators:
                state = generator.state
                state.assign(state + tf.cast([replica, 0], state.dtype))

    tf.function(partial(model.distribute_strategy.run, shift), autograph=False)()
