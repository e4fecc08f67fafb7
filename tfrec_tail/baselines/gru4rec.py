"""GRU4Rec: Hidasi et al., "Session-based Recommendations with Recurrent Neural Networks", 2016."""

import keras

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.baselines.parts import PLAIN, Baseline, Encoder
from tfrec_tail.layers.base import ends
from tfrec_tail.layers.session_gru import SessionGRU


class GRUEncoder(Encoder):
    """The query is the GRU's last state."""

    def build(self, embedded_shape: Shape) -> None:
        self.gru = SessionGRU(self.dim)
        self.gru.build(embedded_shape)

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        states = self.gru(self.drop(embedded), starts)
        return states, self.drop(ends(states, last_only))


@keras.saving.register_keras_serializable("tfrec")
class GRU4Rec(Baseline):
    """One GRU, with the tied vectors and the sampled softmax of its authors' 2018 paper."""

    encoder_class = GRUEncoder
    config_class = PLAIN.with_defaults(dropout=0.3)
