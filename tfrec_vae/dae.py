"""The denoising baselines: Vincent et al. (2010), and Wu et al. (2016)."""

from typing import Any, Self

import keras
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_core.vocabulary import Vocabulary
from tfrec_vae.autoencoder import Autoencoder
from tfrec_vae.config import CDAEConfig


@keras.saving.register_keras_serializable("tfrec")
class DAE(Autoencoder):
    """A denoising autoencoder: it rebuilds a history from the items that dropout leaves."""

    def training_code(
        self, summary: Tensor, users: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        return self.code(summary), 0.0


@keras.saving.register_keras_serializable("tfrec")
class CDAE(DAE):
    """A DAE that adds a vector for each training user. Any other history gets a zero vector.

    A user is known by their place in the log that the model was made for.
    """

    config_class = CDAEConfig
    config: CDAEConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        self.users = None
        if self.config.user_vectors:
            self.users = keras.layers.Embedding(vocabulary.histories, self.width, "zeros")
            self.users.build()

    def training_code(
        self, summary: Tensor, users: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        if training and self.users is not None:
            is_known = users < self.users.input_dim
            vectors = self.users(ops.where(is_known, users, 0))
            summary += ops.where(is_known[:, None], ops.cast(vectors, "float32"), 0)
        return super().training_code(summary, users, training)

    def log_specific_weights(self) -> list[keras.Variable]:
        return [] if self.users is None else self.users.weights

    def with_vocabulary(self, vocabulary: Vocabulary, **changes: Any) -> Self:
        """The copy has no user vectors: the users of another log have other places."""
        return super().with_vocabulary(vocabulary, **changes | {"user_vectors": False})
