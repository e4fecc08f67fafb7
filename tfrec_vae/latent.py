"""A VAE's latent layer, and the figures that show whether its KL term is vanishing."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_vae.losses import FreeBitsKL, floored_sum, require_posterior, unit_divergences

ACTIVE_VARIANCE = 0.01
"""A unit is active if its mean varies this much between examples (Burda et al., 2016)."""


@keras.saving.register_keras_serializable("tfrec")
class GaussianLatent(keras.layers.Layer):
    """Draws `z` from the posterior in training, and otherwise returns its mean.

    It adds `β × FreeBitsKL` to the model's loss, and `kl`, `beta` and `active_units` to its logs.

    Args:
        beta: β, unless it is annealed. It is a weight, `self.beta`, which `KLAnnealing` moves.
        free_bits: see `FreeBitsKL`.

    Call arguments:
        posterior: `[batch, 2 × units]`, the means and then the log-variances.
        mask: optional bool `[batch]`. A hidden row takes no part in the loss or the logs.

    Returns:
        `z`, `[batch, units]`.
    """

    def __init__(self, *, beta: float = 1.0, free_bits: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.first_beta = beta
        self.divergence = FreeBitsKL(free_bits)
        self.seeds = keras.random.SeedGenerator()
        self.beta = self.add_weight(
            shape=(),
            initializer=keras.initializers.Constant(beta),
            trainable=False,
            autocast=False,
            name="beta",
        )
        # Tells a β that annealing has raised from one that it has yet to start on.
        self.is_annealed = self.add_weight((), "zeros", trainable=False, name="is_annealed")

    def build(self, posterior_shape: Shape) -> None:
        require_posterior(posterior_shape)
        self.statistics = LatentStatistics(posterior_shape[-1] // 2)

    def call(self, posterior: Tensor, training: bool = False, mask: Tensor | None = None) -> Tensor:
        mean, log_variance = ops.split(posterior, 2, axis=-1)
        counted = ops.ones_like(mean[:, :1], "bool") if mask is None else mask[:, None]
        count = ops.sum(ops.cast(counted, "float32"))
        means = ops.where(counted, ops.cast(mean, "float32"), 0.0)
        divergences = unit_divergences(
            means, ops.where(counted, ops.cast(log_variance, "float32"), 0.0)
        )
        batch_means = ops.sum(divergences, axis=0) / ops.maximum(count, 1)
        self.add_loss(self.beta * floored_sum(batch_means, batch_means, self.divergence.free_bits))
        self.statistics.update_state(count, means, divergences, self.beta)
        if not training:
            return mean
        noise = keras.random.normal(ops.shape(mean), dtype=self.compute_dtype, seed=self.seeds)
        return mean + noise * ops.exp(log_variance / 2)

    def compute_output_shape(self, posterior_shape: Shape) -> Shape:
        return (posterior_shape[0], posterior_shape[-1] // 2)

    def get_config(self) -> dict[str, Any]:
        own = {"beta": self.first_beta, "free_bits": self.divergence.free_bits}
        return {**super().get_config(), **own}


class LatentStatistics(keras.metrics.Metric):
    """An epoch's mean `kl` before any floor, its number of `active_units`, and its last `beta`."""

    def __init__(self, units: int) -> None:
        super().__init__(name="latent", dtype="float32")
        self.count, self.kl = (self.add_variable((), "zeros") for _ in range(2))
        self.beta = self.add_variable((), "zeros", aggregation="mean")
        self.sums, self.squares = (self.add_variable((units,), "zeros") for _ in range(2))

    def update_state(self, count: Tensor, mean: Tensor, divergences: Tensor, beta: Tensor) -> None:
        """Add `count` examples. The other rows of `mean` and `divergences` are zeros."""
        self.count.assign_add(count)
        self.kl.assign_add(ops.sum(divergences))
        self.beta.assign(beta)
        self.sums.assign_add(ops.sum(mean, axis=0))
        self.squares.assign_add(ops.sum(ops.square(mean), axis=0))

    def result(self) -> dict[str, Tensor]:
        count = ops.maximum(self.count, 1)
        variances = self.squares / count - ops.square(self.sums / count)
        return {
            "kl": self.kl / count,
            "beta": ops.convert_to_tensor(self.beta),
            "active_units": ops.sum(ops.cast(variances > ACTIVE_VARIANCE, "float32")),
        }
