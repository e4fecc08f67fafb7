"""FPMC: Rendle et al., "Factorizing Personalized Markov Chains ...", WWW 2010."""

import keras
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_tail.baselines.parts import PAIRWISE, Baseline, Encoder, prefix_means
from tfrec_tail.layers.base import ends


class ChainEncoder(Encoder):
    """Half of an item's vector speaks for the user, and half for the last basket.

    The user is the mean of the session's items, and the basket is its last one.
    """

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        embedded, half = self.drop(embedded), self.dim // 2
        user = prefix_means(embedded[..., :half], starts, last_only)
        return embedded, ops.concatenate([user, ends(embedded, last_only)[..., half:]], -1)


@keras.saving.register_keras_serializable("tfrec")
class FPMC(Baseline):
    """A factorised user-to-item term plus a factorised item-to-item one, trained as BPR is."""

    encoder_class = ChainEncoder
    config_class = PAIRWISE.with_defaults(tied_embeddings=False)
