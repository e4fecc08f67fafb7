"""STAMP: Liu et al., "Short-Term Attention/Memory Priority Model ...", KDD 2018."""

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.baselines.parts import PLAIN, Baseline, Encoder, Linear, prefix_means
from tfrec_tail.layers.base import ends, visibility


class STAMPEncoder(Encoder):
    """The query is `h_s ⊙ h_t`, so that its product with an item is the paper's trilinear one."""

    def build(self, embedded_shape: Shape) -> None:
        self.attention = self.sigmoid_attention(2 * self.dim)
        self.cell_a = Linear(self.dim, self.dim, bias=True)
        self.cell_b = Linear(self.dim, self.dim, bias=True)

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        embedded = self.drop(embedded)
        last = ends(embedded, last_only)
        interests = ops.concatenate([last, prefix_means(embedded, starts, last_only)], -1)
        alpha = self.attention(interests, embedded)
        visible = visibility(items, starts, None, last_only)
        memory = ops.matmul(ops.where(visible, alpha, 0.0), embedded)
        return embedded, ops.tanh(self.cell_a(memory)) * ops.tanh(self.cell_b(last))


@keras.saving.register_keras_serializable("tfrec")
class STAMP(Baseline):
    """Attention over the items' vectors, led by the last click, with no recurrence."""

    encoder_class = STAMPEncoder
    config_class = PLAIN.with_defaults(dropout=0.4)
