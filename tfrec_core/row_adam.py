"""An optimizer whose step costs the same whatever the size of the catalogue."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfrec_core.arrays import Tensor

LONGEST_GAP = 20
"""However many steps a row sits out, its mean square fades for at most this many."""
_compiled = partial(tf.function, jit_compile=True, autograph=False)


def by_rows(table: keras.Variable) -> keras.Variable:
    """Mark a weight with a row for each item, of which a step reads only a few."""
    table.is_read_by_rows = True
    return table


class _RowState(NamedTuple):
    table: keras.Variable
    squares: keras.Variable  # [items]: the moving mean square of each row's gradient
    steps: keras.Variable  # [items]: when each row was last up to date; a GPU holds no int32
    average: keras.Variable | None


@keras.saving.register_keras_serializable("tfrec")
class RowAdam(keras.optimizers.Adam):
    """Adam, which touches only the rows that have a gradient in a table marked `by_rows`.

    Such a row has no momentum, so a gradient has its whole effect at once, and one mean square for
    all its columns. The decay and the averaging of the steps that it sat out are made up when it
    is next touched, or by `settle`. Gradients are not clipped there.

    Args:
        row_rate: what the learning rate is multiplied by for the gradients of those rows.
    """

    def __init__(self, *args: Any, row_rate: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.row_rate = row_rate

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "row_rate": self.row_rate}

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build([weight for weight in variables if not _is_marked(weight)])
        self._tables = [
            _RowState(
                table,
                self.add_variable(table.shape[:1], name="squares"),
                self.add_variable(table.shape[:1], dtype="int64", name="steps"),
                self.add_variable(table.shape, name="average") if self.use_ema else None,
            )
            for table in filter(_is_marked, variables)
        ]

    def keeps_rows(self, weight: keras.Variable) -> bool:
        """Whether `apply` takes this weight's gradient as rows, and sums the repeated ones."""
        return _is_marked(weight)

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[keras.Variable]) -> None:
        self.build(trainable_variables)
        others = []
        for gradient, weight in zip(grads, trainable_variables, strict=True):
            if id(weight) not in self._row_updates:
                others.append((gradient, weight))
                continue
            if not isinstance(gradient, tf.IndexedSlices):
                gradient = tf.IndexedSlices(gradient, tf.range(weight.shape[0]))
            gradient = tf.distribute.get_replica_context().all_reduce("SUM", gradient)
            self._row_updates[id(weight)](gradient.indices, gradient.values)
        if others:
            super().apply(*zip(*others, strict=True))
        else:
            self.iterations.assign_add(1)

    def settle(self) -> None:
        """Bring every row up to date."""
        for table, _, steps, average in self._tables:
            if average is not None:
                arrays = map(tf.convert_to_tensor, (table, average, steps, self._now()))
                average.assign(self._fused_idle_average(*arrays, *self._rates(table)))
            if self._decay_of(table):
                table.assign(self._decayed(table, table, self._now() - steps))
            steps.assign(tf.fill(steps.shape, self._now()))

    def table_averages(self) -> list[tuple[keras.Variable, keras.Variable]]:
        """Each table, with its moving average as of the last `settle`."""
        return [(each.table, each.average) for each in self._tables if self.use_ema]

    def finalize_variable_values(self, var_list: Sequence[keras.Variable]) -> None:
        self.settle()
        super().finalize_variable_values([weight for weight in var_list if not _is_marked(weight)])
        for table, average in self.table_averages():
            table.assign(average)

    @cached_property
    def _row_updates(self) -> dict[int, Any]:
        # Outside XLA, one sparse write makes TensorFlow copy the whole table at every later read.
        return {id(each.table): _compiled(partial(self._update, each)) for each in self._tables}

    @cached_property
    def _fused_idle_average(self) -> Any:
        return _compiled(_idle_average)  # It then makes one copy of a table, and not three.

    def _update(self, state: _RowState, rows: Tensor, gradients: Tensor) -> None:
        """A repeated row is worked out, and written, once for each time that it is named."""
        gradients = _totals(rows, gradients) / (self.loss_scale_factor or 1)
        old, squares, steps = (tf.gather(each.value, rows) for each in state[:3])
        now = self._now() + 1
        fading = self.beta_2 ** tf.cast(tf.minimum(now - steps, LONGEST_GAP), tf.float32)
        newest = tf.reduce_mean(tf.square(tf.reshape(gradients, [tf.size(rows), -1])), axis=1)
        squares = fading * squares + (1 - self.beta_2) * newest
        correction = tf.sqrt(1 - self.beta_2 ** tf.cast(now, tf.float32))
        rate = self.row_rate * self.learning_rate * correction
        new = self._decayed(state.table, old, now - steps)
        new -= _per_row(rate / (tf.sqrt(squares) + self.epsilon), old) * gradients
        if state.table.constraint is not None:
            new = state.table.constraint(new)

        changes = [(state.table, new), (state.squares, squares), (state.steps, 0 * steps + now)]
        if state.average is not None:
            average = tf.gather(state.average.value, rows)
            average = _idle_average(old, average, steps, now - 1, *self._rates(state.table))
            changes.append((state.average, new + self.ema_momentum * (average - new)))
        for variable, values in changes:
            variable.value.scatter_update(tf.IndexedSlices(values, rows))

    def _now(self) -> Tensor:
        return tf.cast(self.iterations, tf.int64)

    def _decay_of(self, table: keras.Variable) -> float:
        is_spared = self._is_excluded_from_weight_decay(table) or table.constraint is not None
        return 0.0 if is_spared else float(self.weight_decay or 0)

    def _rates(self, table: keras.Variable) -> tuple[Tensor, float]:
        """What a step keeps of an idle row, and of its average."""
        return 1 - self.learning_rate * self._decay_of(table), self.ema_momentum

    def _decayed(self, table: keras.Variable, rows: Tensor, steps: Tensor) -> Tensor:
        kept = self._rates(table)[0] ** tf.cast(steps, tf.float32)
        return rows * _per_row(kept, rows) if self._decay_of(table) else rows


def _is_marked(weight: keras.Variable) -> bool:
    return getattr(weight, "is_read_by_rows", False)


def _idle_average(
    rows: Tensor, average: Tensor, steps: Tensor, now: Tensor, kept: Tensor, momentum: float
) -> Tensor:
    """The moving `average` as of `now`, of `rows` that have only decayed since their `steps`."""
    idle = tf.cast(now - steps, tf.float32)
    # The sum of kept^t × momentum^(idle − t) over the idle steps, in a form that cannot overflow.
    gap = tf.clip_by_value(-tf.abs(tf.math.log(momentum / kept)), -30, -1e-9)
    series = tf.maximum(kept, momentum) ** (idle - 1) * tf.math.expm1(idle * gap)
    gained = (1 - momentum) * kept * series / tf.math.expm1(gap)
    average = tf.where(_per_row(steps > 0, rows), average, rows)
    return _per_row(momentum**idle, rows) * average + _per_row(gained, rows) * rows


def _totals(rows: Tensor, values: Tensor) -> Tensor:
    """For each of `values`, the sum of all those of its row. `tf.unique` has no fixed shape."""
    order, size = tf.argsort(rows), tf.size(rows)
    rising = tf.gather(rows, order)
    groups = tf.cumsum(tf.cast(rising != tf.roll(rising, 1, 0), tf.int32)) % size
    groups = tf.scatter_nd(order[:, None], groups, [size])
    return tf.gather(tf.math.unsorted_segment_sum(values, groups, size), groups)


def _per_row(numbers: Tensor, like: Tensor) -> Tensor:
    return tf.reshape(numbers, [-1] + [1] * (len(like.shape) - 1))
