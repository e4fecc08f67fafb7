"""The losses, the latent layer and annealing, as someone else's Keras model would use them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from reference import sigmoid, softmax
from tfrec_core import TfrecError
from tfrec_vae import BernoulliLoss, FreeBitsKL, GaussianLatent, KLAnnealing, MultinomialLoss

ROWS = np.random.default_rng(0).normal(size=(40, 5)).astype("float32")


def divergences(mean, log_variance):
    variance = np.exp(log_variance)
    return (mean**2 + variance - np.log(variance) - 1) / 2


@given(st.integers(0, 999))
def test_the_likelihoods_are_numpys(seed):
    rng = np.random.default_rng(seed)
    x, logits = rng.random((4, 9)) < 0.3, rng.normal(0, 3, (4, 9))
    p = sigmoid(logits)
    bernoulli = -np.log(np.where(x, p, 1 - p)).sum(axis=1).mean()
    multinomial = -np.mean(
        [np.log(softmax(row))[liked].sum() for row, liked in zip(logits, x, strict=True)]
    )
    assert float(BernoulliLoss()(x, logits)) == pytest.approx(bernoulli, 1e-4)
    assert float(MultinomialLoss()(x, logits)) == pytest.approx(multinomial, 1e-4)


@given(st.integers(0, 999), st.sampled_from([0, 0.2, 1, 99]))
def test_free_bits_floors_each_units_batch_mean(seed, free_bits):
    mean, log_variance = np.random.default_rng(seed).normal(0, [0.1, 0.5, 1.5], (2, 7, 3))
    posterior = tf.Variable(np.hstack([mean, log_variance]), dtype="float32")
    with tf.GradientTape() as tape:
        loss = FreeBitsKL(free_bits)(0, posterior.value())
    by_unit = divergences(mean, log_variance).mean(axis=0)
    assert float(loss) == pytest.approx(np.maximum(by_unit, free_bits).sum(), 1e-4)
    pull = tape.gradient(loss, posterior)[:, :3]
    assert_allclose(pull, mean / 7 * (by_unit >= free_bits), atol=1e-6)


def test_free_bits_works_in_compile_and_is_saved(tmp_path):
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(4)])
    model.compile("sgd", FreeBitsKL(50))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.evaluate(ROWS, np.zeros((40, 2)), verbose=0) == pytest.approx(100)


def test_the_latent_layer_samples_only_in_training():
    posterior = np.tile(np.float32([1, -2, np.log(4), np.log(0.25)]), (20_000, 1))
    layer = GaussianLatent(beta=0.5)
    drawn = layer(posterior, training=True).numpy()
    assert_allclose([drawn.mean(axis=0), drawn.std(axis=0)], [[1, -2], [2, 0.5]], atol=0.05)
    assert_allclose(layer(posterior), posterior[:, :2])
    expected = 0.5 * divergences(*np.split(posterior[0], 2)).sum()
    assert float(sum(layer.losses)) == pytest.approx(expected, 1e-3)


def test_the_statistics_cover_every_batch():
    mean, log_variance = ROWS * np.float32([1, 0.2, 0.05, 0, 0]) + 3, ROWS / 2
    layer = GaussianLatent(beta=0.25, free_bits=9)
    for batch in np.split(np.hstack([mean, log_variance]), [1, 25]):
        layer(batch)
    figures = {name: float(value) for name, value in layer.statistics.result().items()}
    kl = divergences(mean, log_variance).sum(axis=1).mean()
    assert figures == pytest.approx({"kl": kl, "beta": 0.25, "active_units": 2}, 1e-4)


def test_masked_rows_take_no_part_in_the_latent_layer():
    posterior, is_kept = np.hstack([ROWS, ROWS / 2]), np.arange(len(ROWS)) % 3 > 0
    masked, alone = GaussianLatent(free_bits=0.5), GaussianLatent(free_bits=0.5)
    masked(keras.layers.Masking(200.0)(np.where(is_kept[:, None], posterior, 200.0)))
    alone(posterior[is_kept])
    assert_allclose(masked.losses, FreeBitsKL(0.5)(0, posterior[is_kept]), rtol=1e-5)
    assert_allclose(*([*each.statistics.result().values()] for each in (masked, alone)), rtol=1e-5)


def own_vae():
    encoder = keras.Sequential([keras.layers.Dense(4), GaussianLatent(free_bits=0.1)])
    model = keras.Sequential([keras.Input((5,)), encoder, keras.layers.Dense(5)])
    model.compile("adam", "mse", jit_compile=True)
    return model


def betas(model, epochs, *callbacks):
    """The β that the last compiled step of each epoch used. An epoch has 4 steps."""
    history = model.fit(ROWS, ROWS, batch_size=10, epochs=epochs, callbacks=callbacks, verbose=0)
    return history.history["beta"]


def test_annealing_reaches_the_compiled_step_and_survives_saving(tmp_path):
    model = own_vae()
    assert betas(model, 1) == [1]
    assert betas(model, 2, KLAnnealing(20, cap=0.7)) == pytest.approx([3 / 20, 7 / 20])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[0].layers[1].divergence.free_bits == 0.1
    assert betas(loaded, 3, KLAnnealing(20, cap=0.7)) == pytest.approx([11 / 20, 0.7, 0.7])
    loaded.compile("adam", "mse")
    assert betas(loaded, 1, KLAnnealing(20, cap=0.7)) == pytest.approx([0.7])


def test_annealing_resumes_from_a_backup(tmp_path):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise InterruptedError

    def callbacks():
        return KLAnnealing(20), keras.callbacks.BackupAndRestore(tmp_path)

    with pytest.raises(InterruptedError):
        betas(own_vae(), 3, *callbacks(), keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    assert betas(own_vae(), 3, *callbacks()) == pytest.approx([11 / 20])


class OwnBeta(keras.Model):
    """Its loss is its β."""

    def __init__(self):
        super().__init__()
        self.beta = self.add_weight(shape=(), initializer="zeros", trainable=False)
        self.idle = self.add_weight(shape=(), initializer="zeros")

    def call(self, inputs):
        self.add_loss(self.beta + 0 * self.idle)
        return inputs


@pytest.mark.parametrize("steps_per_execution", [1, 4])
def test_annealing_moves_any_variable(steps_per_execution):
    model = OwnBeta()
    model.compile("sgd", jit_compile=True, steps_per_execution=steps_per_execution)
    annealing = KLAnnealing(10, beta=model.beta)
    losses = model.fit(ROWS, batch_size=10, epochs=4, callbacks=[annealing], verbose=0).history
    steps = np.arange(16) // steps_per_execution * steps_per_execution
    assert_allclose(losses["loss"], np.minimum(steps / 10, 1).reshape(4, 4).mean(axis=1), 1e-5)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda mean: FreeBitsKL()(mean, mean),
        lambda mean: FreeBitsKL()(0, [mean, mean]),
        lambda mean: GaussianLatent()([mean, mean]),
    ],
)
def test_a_posterior_in_two_pieces_is_refused(mistake):
    with pytest.raises(ValueError, match=r"concatenate\(\[mean, log_variance"):
        mistake(tf.constant(ROWS[:, :2]))


def test_annealing_that_would_do_nothing_is_refused():
    with pytest.raises(TfrecError, match="never sees a plain number"):
        KLAnnealing(10, beta=0.0)
    model = OwnBeta()
    model.compile("sgd")
    with pytest.raises(TfrecError, match="no GaussianLatent"):
        model.fit(ROWS, callbacks=[KLAnnealing(10)], verbose=0)
