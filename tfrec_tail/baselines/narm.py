"""NARM: Li et al., "Neural Attentive Session-based Recommendation", CIKM 2017."""

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.baselines.gru4rec import GRUEncoder
from tfrec_tail.baselines.parts import PLAIN, Baseline, Linear
from tfrec_tail.layers.base import ends, visibility


class NARMEncoder(GRUEncoder):
    """The query is `B [h_t; Σ alpha_tj h_j]`. One GRU serves both halves."""

    def build(self, embedded_shape: Shape) -> None:
        super().build(embedded_shape)
        self.attention = self.sigmoid_attention(self.dim)
        self.bilinear = Linear(2 * self.dim, self.dim)

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        states = self.gru(self.drop(embedded), starts)
        alpha = self.attention(states, states, last_only=last_only)
        purpose = ops.matmul(
            ops.where(visibility(items, starts, None, last_only), alpha, 0.0), states
        )
        summary = ops.concatenate([ends(states, last_only), purpose], -1)
        return states, self.bilinear(self.drop(summary))


@keras.saving.register_keras_serializable("tfrec")
class NARM(Baseline):
    """A GRU's last state beside an attention over all of them, and a bilinear decoder."""

    encoder_class = NARMEncoder
    config_class = PLAIN.with_defaults(dropout=0.3)
