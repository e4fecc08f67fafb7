"""KL annealing (the paper's algorithm 2)."""

from typing import Any

import keras

from tfrec_core.errors import TfrecError
from tfrec_vae.latent import GaussianLatent


class KLAnnealing(keras.callbacks.Callback):
    """Raises the KL term's weight as training goes on: `β = min(cap, step / total_steps)`.

    β is a variable, so a compiled step sees each change. It is also the only state: it rises from
    the value that it has, so a saved model resumes where it stopped. A β that is already at its
    cap before the optimizer's first step starts from 0.

    Args:
        total_steps: the steps in which β would go from 0 to 1.
        cap: where β stops.
        beta: the scalar weight that multiplies your KL term. By default, that of the model's
            `GaussianLatent`.
    """

    def __init__(
        self, total_steps: int, cap: float = 1.0, beta: keras.Variable | None = None
    ) -> None:
        super().__init__()
        if total_steps <= 0 or cap < 0:
            raise TfrecError("KLAnnealing needs total_steps above 0, and a cap of 0 or more.")
        if beta is not None and not hasattr(beta, "assign"):
            raise TfrecError(
                "A compiled step never sees a plain number change. Make beta with "
                'self.add_weight(shape=(), initializer="zeros", trainable=False).'
            )
        self.total_steps = total_steps
        self.cap = cap
        self._given = beta

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._betas = _latent_betas(self.model) if self._given is None else [self._given]
        if not self._betas:
            raise TfrecError(
                "The model has no GaussianLatent layer. Give KLAnnealing the variable that weights "
                "your KL term, as beta=."
            )
        self._first_step: int | None = None

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self._first_step is None:  # Not before, as another callback may restore a checkpoint.
            self._first_step = int(self.model.optimizer.iterations.numpy())
            self._first_beta = float(self._betas[0].numpy())
            if self._first_step == 0 and self._first_beta >= self.cap * (1 - 1e-6):
                self._first_beta = 0.0
            self.on_train_batch_end(batch)

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        steps = self.model.optimizer.iterations.numpy() - self._first_step
        for beta in self._betas:
            beta.assign(min(self.cap, self._first_beta + float(steps) / self.total_steps))


def _latent_betas(model: keras.Model) -> list[keras.Variable]:
    layers = model._flatten_layers()  # `layers` would miss those inside other layers.
    return [layer.beta for layer in layers if isinstance(layer, GaussianLatent)]
