"""The layers and losses give the same numbers on Keras's JAX back end, with no TensorFlow."""

import os
import subprocess
import sys

import numpy as np

if __name__ == "__main__":
    sys.modules["tensorflow"] = None

import keras

import tfrec_tail as tail
import tfrec_vae as vae


def cases(normal, rng):
    """Each layer or loss, the arguments that have a gradient, and the others."""
    embedded, states = normal(3, 6, 8), normal(3, 6, 5)
    items, starts = rng.integers(5, size=(3, 6)), rng.random((3, 6)) < 0.3
    clicks, is_tail = {"items": items, "starts": starts}, {"is_tail": items > 2, "starts": starts}
    yield tail.TailNetEncoder(5, 4), [embedded], clicks
    yield tail.TailNetEncoder(5, 4, True, 5, True, True), [embedded], clicks
    yield tail.PreferenceMechanism(4), [states], is_tail
    yield tail.PreferenceMechanism(4, True, True), [states], is_tail
    yield tail.RepeatPointer(4, 5), [states, normal(3, 6, 8), embedded], clicks
    for rule in ("scale", "shift"):
        floats = [embedded, np.float32(rng.dirichlet([4, 4], (3, 6))), normal(9, 8)]
        yield tail.Rectification(rule), floats, {"head_size": 3, "training": True}
    yield vae.GaussianLatent(free_bits=0.1), [normal(7, 6)], {}
    positives = np.float32(rng.random((7, 6)) < 0.4)
    for loss, truth in [
        (tail.SummedCrossEntropy(), rng.integers(6, size=7)),
        (vae.BernoulliLoss(), positives),
        (vae.MultinomialLoss(), positives),
        (vae.FreeBitsKL(0.1), np.zeros((7, 3), "float32")),
    ]:
        yield keras.layers.Lambda(lambda x, f=loss, y=truth: f(y, x), ()), [normal(7, 6)], {}


def value_and_gradients(function, inputs):
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(jax.value_and_grad(function))(inputs)
    import tensorflow as tf

    inputs = keras.tree.map_structure(tf.constant, inputs)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = function(inputs)
    return value, tape.gradient(value, inputs, unconnected_gradients="zero")


def numbers():
    """For each case, a sum of its outputs, and that sum's gradients."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return np.float32(rng.normal(0, 0.5, shape))

    for layer, floats, others in cases(normal, rng):
        layer(*floats, **others)
        weights = [normal(*weight.shape) for weight in layer.trainable_weights]

        def total(inputs, layer=layer, others=others):
            fixed = [each.value for each in layer.non_trainable_variables]
            outputs, _, losses = layer.stateless_call(
                inputs[0], fixed, *inputs[1], **others, return_losses=True
            )
            leaves = keras.tree.flatten([outputs, losses])
            return sum(keras.ops.sum(keras.ops.sin(leaf + 1)) for leaf in leaves)

        found = keras.tree.flatten(value_and_gradients(total, [weights, floats]))
        yield np.concatenate([np.ravel(keras.ops.convert_to_numpy(each)) for each in found])


def test_jax_gives_the_same_outputs_and_gradients(tmp_path):
    command = [sys.executable, __file__, tmp_path / "jax.npz"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    with np.load(tmp_path / "jax.npz") as on_jax:
        for ours, theirs in zip(numbers(), on_jax.values(), strict=True):
            largest_gradient = np.abs(ours[1:]).max()
            assert largest_gradient > 0
            np.testing.assert_allclose(theirs, ours, rtol=1e-3, atol=1e-3 * largest_gradient)


if __name__ == "__main__":
    np.savez(sys.argv[1], *numbers())
