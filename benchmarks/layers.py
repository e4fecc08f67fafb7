"""Time each layer's forward and backward pass on Keras's JAX back end, on a GPU and on the CPU.

    PYTHONPATH=. python benchmarks/layers.py

It needs only JAX and Keras. The inputs are synthetic, with the default models' sizes.
"""

import argparse
import os
import statistics
import time
from collections.abc import Iterator
from typing import Any

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

from tfrec_tail import PreferenceMechanism, Rectification, RepeatPointer, TailNetEncoder
from tfrec_vae import GaussianLatent

LENGTH, DIM, UNITS, NEGATIVES, CODE = 20, 100, 32, 2048, 256
REPEATS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clicks", type=int, nargs="+", default=[2_000, 64_000])
    options = parser.parse_args()

    accelerator, cpu = jax.devices()[0], jax.devices("cpu")[0]
    print(f"JAX {jax.__version__} on {accelerator.device_kind}, and on {os.cpu_count()} CPU cores")
    title = f"{accelerator.platform.upper()}, ms"
    print(f"{'':22}{'clicks':>8}{title:>10}{'CPU, ms':>10}{'ratio':>9}{'gradient error':>16}")
    for clicks in options.clicks:
        for layer, floats, others in cases(clicks // LENGTH):
            (fast, ours), (slow, exact) = (
                timed_pass(layer, floats, others, device) for device in (accelerator, cpu)
            )
            error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
            print(
                f"{type(layer).__name__:22}{clicks:8,}{1e3 * fast:10.2f}{1e3 * slow:10.2f}"
                f"{slow / fast:8.1f}×{error:16.0e}"
            )


def cases(rows: int) -> Iterator[tuple[keras.Layer, list[Any], dict[str, Any]]]:
    """Each layer, the inputs that have a gradient, and its other arguments."""
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return rng.normal(0, shape[-1] ** -0.5, shape).astype("float32")

    embedded, states = normal(rows, LENGTH, DIM), normal(rows, LENGTH, UNITS)
    items, starts = rng.integers(30, size=(rows, LENGTH)), rng.random((rows, LENGTH)) < 0.25
    clicks = {"items": items, "starts": starts}
    yield TailNetEncoder(UNITS, 8, True, LENGTH - 1, True, True), [embedded], clicks
    yield PreferenceMechanism(8, True), [states], {"is_tail": items > 5, "starts": starts}
    yield RepeatPointer(8, LENGTH - 1), [states, normal(rows, LENGTH, DIM), embedded], clicks
    factors = rng.dirichlet([4, 4], (rows, LENGTH)).astype("float32")
    sampled = {"head_size": NEGATIVES // 2, "training": True}
    yield Rectification("shift"), [embedded, factors, normal(NEGATIVES, DIM)], sampled
    yield GaussianLatent(free_bits=0.1), [normal(rows * LENGTH, 2 * CODE)], {}


def timed_pass(
    layer: keras.Layer, floats: list[Any], others: dict[str, Any], device: Any
) -> tuple[float, Any]:
    """The median seconds of one compiled pass, and its gradients laid end to end."""
    layer(*floats, **others)
    rng = np.random.default_rng(1)
    weights = [rng.normal(0, 0.1, each.shape).astype("float32") for each in layer.trainable_weights]
    fixed = [each.numpy() for each in layer.non_trainable_variables]
    arrays = {name: value for name, value in others.items() if isinstance(value, np.ndarray)}

    def loss(weights: list[Any], floats: list[Any], arrays: dict[str, Any]) -> Any:
        outputs, _, losses = layer.stateless_call(
            weights, fixed, *floats, **others | arrays, return_losses=True
        )
        return sum(jax.numpy.sin(output + 1).sum() for output in jax.tree.leaves([outputs, losses]))

    step = jax.jit(jax.grad(loss, (0, 1)))
    inputs, times = jax.device_put((weights, floats, arrays), device), []
    for _ in range(REPEATS + 1):  # The median passes over the first, which compiles.
        start = time.perf_counter()
        gradients = jax.tree.map(lambda each: each.block_until_ready(), step(*inputs))
        times.append(time.perf_counter() - start)
    flat = np.concatenate([np.ravel(gradient) for gradient in jax.tree.leaves(gradients)])
    return statistics.median(times), flat


if __name__ == "__main__":
    main()
