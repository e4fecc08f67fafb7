"""The two terms of the objective: reconstruction, and the KL divergence from the prior."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.errors import TfrecError


@keras.saving.register_keras_serializable("tfrec")
class BernoulliLoss(keras.losses.Loss):
    """Formula 10: the binary cross-entropy, summed over the items.

    Call arguments:
        y_true: `[batch, items]`, 1 for a positive and 0 otherwise.
        y_pred: `[batch, items]`, logits.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.weighted(y_true, y_pred, 1.0)

    @staticmethod
    def weighted(positives: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        """Its estimate from some items. Each stands for `weights` many, and a positive for 1."""
        return ops.sum(weights * ops.softplus(logits) - positives * logits, axis=-1)


@keras.saving.register_keras_serializable("tfrec")
class MultinomialLoss(keras.losses.Loss):
    """Minus the log-probability of drawing every positive from one softmax over the items.

    The arguments are those of `BernoulliLoss`.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.weighted(y_true, y_pred, 1.0)

    @staticmethod
    def weighted(positives: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        """As `BernoulliLoss.weighted`."""
        shifts = ops.cast(ops.log(ops.maximum(weights, 1e-30)), logits.dtype)
        return -ops.sum(positives * ops.log_softmax(logits + shifts), axis=-1)


@keras.saving.register_keras_serializable("tfrec")
class FreeBitsKL(keras.losses.Loss):
    """Formula 13: `Σ_j max(free_bits, the batch's mean of KL_j)`.

    A unit that carries less than `free_bits` nats gets no push towards the prior. At 0 this is the
    plain KL divergence.

    Call arguments:
        y_true: the mean of the prior, whose variance is 1. Give 0, or zeros `[batch, units]`.
        y_pred: `[batch, 2 × units]`, the posterior's means and then its log-variances.

    >>> round(float(FreeBitsKL(0.5)(0, [[2.0, 0.0, 0.0, 0.0]])), 3)  # 2 nats and 0, raised to 0.5
    2.5
    """

    def __init__(self, free_bits: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not free_bits >= 0:
            raise TfrecError(f"free_bits is {free_bits}. Give 0 or more nats, such as 0.5.")
        self.free_bits = free_bits

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        require_posterior(ops.convert_to_tensor(y_pred).shape)
        mean, log_variance = ops.split(y_pred, 2, axis=-1)
        if len(y_true.shape) and tuple(y_true.shape[1:]) != tuple(mean.shape[1:]):
            raise TfrecError(
                "FreeBitsKL takes the prior's mean, 0 or zeros [batch, units], and then the "
                "posterior: FreeBitsKL(0.5)(0, ops.concatenate([mean, log_variance], axis=1))."
            )
        divergences = unit_divergences(mean - y_true, log_variance)
        batch_means = ops.mean(divergences, axis=0)
        return floored_sum(divergences, batch_means, self.free_bits)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "free_bits": self.free_bits}


def require_posterior(shape: Shape) -> None:
    """Refuse anything but `[batch, 2 × units]`."""
    if len(shape) != 2 or not isinstance(shape[1], int) or shape[1] % 2:
        raise TfrecError(
            f"A posterior is one tensor [batch, 2 × units], not {shape}. Make it with "
            "ops.concatenate([mean, log_variance], axis=1)."
        )


def floored_sum(divergences: Tensor, batch_means: Tensor, free_bits: float) -> Tensor:
    """The sum over the units, with `free_bits` in place of each whose batch mean is below that."""
    return ops.sum(ops.where(batch_means < free_bits, free_bits, divergences), axis=-1)


def unit_divergences(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Formula 6, unit by unit: the KL divergence of a normal from the standard normal."""
    return 0.5 * (ops.square(mean) + ops.exp(log_variance) - log_variance - 1)
