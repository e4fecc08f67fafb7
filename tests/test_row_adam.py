import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from helpers import random_model, ring_log, vocabulary_of
from tfrec_core.row_adam import LONGEST_GAP, RowAdam, by_rows

RATE, BETA, MOMENTUM, ROWS = 0.05, 0.9, 0.8, 9


def every_row_at_every_step(table, steps, decay, row_rate=1):
    """The same rule in NumPy, with nothing put off."""
    table, squares, idle = table.copy(), np.zeros(ROWS), np.zeros(ROWS)
    for number, (rows, values) in enumerate(steps, 1):
        gradient = np.zeros_like(table)
        np.add.at(gradient, rows, values)
        idle += 1
        squares *= np.where(idle <= LONGEST_GAP, BETA, 1)
        squares += (1 - BETA) * np.mean(gradient**2, axis=1)
        idle[rows] = 0
        rate = row_rate * RATE * np.sqrt(1 - BETA**number)
        table *= 1 - RATE * decay
        table -= rate * gradient / (np.sqrt(squares[:, None]) + 1e-7)
        average = table.copy() if number == 1 else MOMENTUM * average + (1 - MOMENTUM) * table  # noqa: F821
    return table, average


def random_steps(count):
    rng = np.random.default_rng(0)
    chances = 0.5 ** np.arange(ROWS)
    steps = [
        (rng.choice(ROWS, 4, p=chances / chances.sum()), rng.normal(size=(4, 3)))
        for _ in range(count)
    ]
    return rng.normal(size=(ROWS, 3)), steps


def stepped(start, steps, **options):
    table = by_rows(keras.Variable(start, dtype="float32"))
    optimizer = RowAdam(RATE, beta_2=BETA, **options)
    for rows, values in steps:
        optimizer.apply(
            [tf.IndexedSlices(tf.constant(values, tf.float32), np.int32(rows))], [table]
        )
    return table, optimizer


@pytest.mark.parametrize(("decay", "row_rate"), [(0, 1), (0.3, 0.4)])
def test_putting_off_idle_rows_changes_nothing(decay, row_rate):
    start, steps = random_steps(70)
    table, optimizer = stepped(start, steps, weight_decay=decay, row_rate=row_rate)
    optimizer.settle()
    assert_allclose(table, every_row_at_every_step(start, steps, decay, row_rate)[0], atol=1e-4)
    assert RowAdam.from_config(optimizer.get_config()).row_rate == row_rate


@pytest.mark.parametrize("decay", [0, 0.3, (1 - MOMENTUM) / RATE])
def test_the_average_counts_the_steps_that_a_row_sat_out(decay):
    start, steps = random_steps(70)
    options = {"use_ema": True, "ema_momentum": MOMENTUM, "weight_decay": decay}
    table, optimizer = stepped(start, steps, **options)
    optimizer.finalize_variable_values([table])
    assert_allclose(table, every_row_at_every_step(start, steps, decay)[1], atol=1e-4)


def test_the_state_suits_a_gpu_and_a_tensorflow_checkpoint(tmp_path):
    _, optimizer = stepped(*random_steps(3), use_ema=True)
    assert "int32" not in {variable.dtype for variable in optimizer.variables}
    _, restored = stepped(*random_steps(1), use_ema=True)
    tf.train.Checkpoint(restored).read(tf.train.Checkpoint(optimizer).write(tmp_path / "state"))
    for ours, theirs in zip(restored.variables, optimizer.variables, strict=True):
        assert_array_equal(ours, theirs)


def test_a_step_writes_only_the_rows_of_its_batch():
    model = random_model("tailnet", vocabulary_of(3000, 600), negatives=16)
    model.compile()
    batch, before = next(iter(model.dataset(ring_log()))), model.embeddings.numpy()
    model.train_step(batch)
    named = np.concatenate([np.ravel(batch[name]) for name in ("items", "targets", "negatives")])
    changed = np.flatnonzero((model.embeddings.numpy() != before).any(axis=1))
    assert_array_equal(changed, np.unique(named))
