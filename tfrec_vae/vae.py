"""The VAE: Zheng et al., "Collaborative filtering ... based on variational inference", 2020."""

import math
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import Array, Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Recommender, Score
from tfrec_core.room import require_catalogue
from tfrec_core.sessions import Sessions
from tfrec_core.settling import settle
from tfrec_core.vocabulary import Vocabulary
from tfrec_vae.annealing import KLAnnealing
from tfrec_vae.autoencoder import Autoencoder, built
from tfrec_vae.config import AutoencoderConfig, VAEConfig
from tfrec_vae.item_path import ItemPath
from tfrec_vae.item_to_item import require_memory
from tfrec_vae.latent import GaussianLatent
from tfrec_vae.links import strongest_links
from tfrec_vae.losses import unit_divergences

PATH_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9)
FIRST_LOG_VARIANCE = -3.0
"""The posterior starts narrow, so that noise does not drown the first, faint codes."""


@keras.saving.register_keras_serializable("tfrec")
class VAE(Autoencoder):
    """More items that a user will like, from any history, with the long tail in view.

    The defaults are the most accurate settings. `PLAIN`, `ANNEALED` and `FREE_BITS` hold the
    paper's three algorithms.
    """

    config_class = VAEConfig
    config: VAEConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        config = self.config
        to_log_variance = keras.layers.Dense(
            config.dim,
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(FIRST_LOG_VARIANCE),
        )
        self.to_log_variance = built(to_log_variance, self.width)
        first_beta = config.beta if config.anneal_steps == 0 else 0.0
        self.latent = built(
            GaussianLatent(beta=first_beta, free_bits=config.free_bits), 2 * config.dim
        )
        self.item_path = None
        if config.links:
            self.item_path = ItemPath(len(vocabulary), min(config.links, len(vocabulary)))

    @classmethod
    def require_room(cls, items: int, config: AutoencoderConfig) -> None:
        super().require_room(items, config)
        if isinstance(config, VAEConfig) and (links := config.for_catalogue(items).links):
            require_catalogue(items, 2 * 4 * links, "links")  # 4 copies of 2 tables
            advice = "Lower max_group, for example with --set max_group=5000."
            require_memory(min(config.max_group, items), 2, advice)

    def training_code(
        self, summary: Tensor, users: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        code = self.latent(ops.concatenate(self._posterior(summary), 1), training=training)
        return code, self.latent.losses[-1]

    def kl_per_unit(self, users: Sessions) -> Array:
        """`[dim]`: each latent unit's mean KL over these users, in nats."""
        indices = self.vocabulary.indices(users.ids[users.codes])
        sets = self.item_sets(indices, users.lengths).tocoo()
        summary = self.summarize(tf.SparseTensor(np.transpose(sets.coords), sets.data, sets.shape))
        return np.asarray(ops.mean(unit_divergences(*self._posterior(summary)), axis=0))

    def _posterior(self, summary: Tensor) -> list[Tensor]:
        """The means and the log-variances."""
        return [self.code(summary), self.to_log_variance(ops.tanh(summary))]

    def score(self, histories: tf.SparseTensor) -> Tensor:
        scores = super().score(histories)
        if self.item_path is None:
            return scores
        if self.config.likelihood == "multinomial":  # That is one draw, and a history is many.
            scores += ops.log(self.lengths(histories))
        return self.item_path.blend(histories, scores)

    def own_callbacks(self, steps: int, given: list[Any]) -> list[keras.callbacks.Callback]:
        """Annealing, until β reaches its cap. Unless it is set, its length is the first run's."""
        callbacks = super().own_callbacks(steps, given)
        has_ended = self.latent.beta.numpy() >= np.float32(self.config.beta)
        if has_ended or any(isinstance(callback, KLAnnealing) for callback in given):
            return callbacks
        if self.config.anneal_steps is None:
            if steps < 1:
                raise TfrecError("The length of this run is unknown, so set anneal_steps.")
            total = math.ceil(steps / self.config.beta)
            self.config = self.config.model_copy(update={"anneal_steps": total})
        if not self.config.anneal_steps:
            return callbacks
        return [*callbacks, KLAnnealing(self.config.anneal_steps, self.config.beta)]

    def solve(self, log: Sessions, score: Score | None = None) -> None:
        """Solve for the item path. A little more data trains the network, and leaves the path."""
        path = self.item_path
        if path is not None and not (path.share.numpy() and self.is_fragment(log)):
            targets, strengths = strongest_links(
                self.positives(log),
                self.embeddings.numpy(),
                path.targets.shape[1],
                self.config.max_group,
            )
            path.targets.assign(targets)
            path.strengths.assign(strengths)
            settle(self, "path_share", PATH_SHARES, path.share.assign, score)

    @property
    def solves_last(self) -> bool:
        return len(self.vocabulary) > self.config.max_group  # Groups follow the item vectors.

    def log_specific_weights(self) -> list[keras.Variable]:
        return [] if self.item_path is None else self.item_path.weights

    def encoder_copy(self) -> Self:
        return self.with_vocabulary(self.vocabulary, links=0)

    def parts(self) -> dict[str, Recommender]:
        return {} if self.item_path is None else {"variational_part": self.encoder_copy()}
