"""KL annealing (the paper's algorithm 2)."""

from typing import Any

import keras

from tfrec_core.errors import TfrecError
from tfrec_vae.latent import GaussianLatent


class KLAnnealing(keras.callbacks.Callback):
    """Raises the KL term's weight as training goes on: `β = min(cap, step / total_steps)`.

    β is a weight, so a compiled step sees each change, and a saved model resumes where it stopped.

    Args:
        total_steps: the steps in which β would go from 0 to 1.
        cap: where β stops.
        beta: the scalar weight that multiplies your KL term. It rises from the value that it has,
            so start it at 0. By default, that of each `GaussianLatent` in the model.
    """

    def __init__(
        self, total_steps: int, cap: float = 1.0, beta: keras.Variable | None = None
    ) -> None:
        super().__init__()
        if total_steps <= 0 or cap < 0:
            raise TfrecError("KLAnnealing needs total_steps above 0, and a cap of 0 or more.")
        if beta is not None and not (hasattr(beta, "assign") and "float" in str(beta.dtype)):
            raise TfrecError(
                "beta must be a float variable: a compiled step never sees a plain number change. "
                "Make it with "
                'self.add_weight(shape=(), initializer="zeros", trainable=False).'
            )
        self.total_steps = total_steps
        self.cap = cap
        self._given = beta

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._starts: list[tuple[keras.Variable, float]] = []
        self._before_epoch: int | None = None

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._before_epoch = None

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if not self._starts:  # Not before, as another callback may restore a checkpoint.
            betas = self._latent_betas() if self._given is None else [self._given]
            self._starts = [(beta, float(beta.numpy())) for beta in betas]
            self._first_step = int(self.model.optimizer.iterations.numpy())
        if self._before_epoch is None:  # Read once an epoch, as reading makes a GPU wait.
            self._before_epoch = self._steps_made() - batch
        self._move_to(self._before_epoch + batch)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._move_to(self._steps_made())

    def _steps_made(self) -> int:
        return int(self.model.optimizer.iterations.numpy()) - self._first_step

    def _move_to(self, steps: int) -> None:
        for beta, start in self._starts:
            beta.assign(min(self.cap, start + steps / self.total_steps))

    def _latent_betas(self) -> list[keras.Variable]:
        """The β of each latent layer, set to 0 if it has never been annealed."""
        layers = self.model._flatten_layers()  # `layers` would miss those inside other layers.
        latents = [layer for layer in layers if isinstance(layer, GaussianLatent)]
        if not latents:
            raise TfrecError(
                "The model has no GaussianLatent layer. Give KLAnnealing the variable that weights "
                "your KL term, as beta=."
            )
        for latent in latents:
            latent.beta.assign(latent.beta.numpy() * latent.is_annealed.numpy())
            latent.is_annealed.assign(1.0)
        return [latent.beta for latent in latents]
