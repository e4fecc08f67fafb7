"""RepeatNet: Ren et al., "A Repeat Aware Neural Recommendation Machine ...", AAAI 2019."""

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.errors import TfrecError
from tfrec_tail.baselines.gru4rec import GRUEncoder
from tfrec_tail.baselines.parts import PLAIN, Baseline, Linear
from tfrec_tail.layers.attention import AttentionPooling, AttentionScores
from tfrec_tail.layers.base import HIDDEN, visibility


class ExploreEncoder(GRUEncoder):
    """The explore decoder's query, `[h_t; c]`, which is twice as wide as the states."""

    def build(self, embedded_shape: Shape) -> None:
        super().build(embedded_shape)
        self.pooling = AttentionPooling(self.attention_units, normalize=True)
        self.pooling.build(embedded_shape)

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        states = self.gru(self.drop(embedded), starts)
        return states, self.drop(self.pooling(states, starts=starts, last_only=last_only))

    def compute_output_shape(self, embedded_shape: Shape) -> tuple[Shape, Shape]:
        return embedded_shape, (*embedded_shape[:-1], 2 * self.dim)


class RepeatDecoder(keras.layers.Layer):
    """The repeat-explore switch and the repeat decoder, in the shapes of `RepeatPointer`."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.pooling = AttentionPooling(units, normalize=True)
        self.scores = AttentionScores(units)

    def build(self, states_shape: Shape, query_shape: Shape) -> None:
        self.pooling.build(states_shape)
        self.scores.build(states_shape, states_shape)
        self.switch = Linear(states_shape[-1], 2)

    def call(
        self,
        states: Tensor,
        query: Tensor,
        embedded: Tensor,
        items: Tensor,
        starts: Tensor,
        last_only: bool = False,
    ) -> Tensor:
        pooled = self.pooling(states, starts=starts, last_only=last_only)[..., states.shape[-1] :]
        repeat, explore = ops.split(ops.softmax(ops.cast(self.switch(pooled), "float32")), 2, -1)
        scores = ops.cast(self.scores(states, states, last_only=last_only), "float32")
        back = ops.softmax(ops.where(visibility(items, starts, None, last_only), scores, HIDDEN))
        return ops.concatenate([repeat * back, explore], -1)


@keras.saving.register_keras_serializable("tfrec")
class RepeatNet(Baseline):
    """A switch between going back to a click of the session and exploring the other items."""

    encoder_class = ExploreEncoder
    config_class = PLAIN.with_defaults(tied_embeddings=False, repeat_pointer=True, dropout=0.5)

    def make_encoder(self) -> keras.Layer:
        if self.config.tied_embeddings:
            raise TfrecError("RepeatNet has output vectors of its own. Leave out tied_embeddings.")
        return super().make_encoder()

    def make_pointer(self, query_width: int) -> keras.Layer:
        return RepeatDecoder(self.config.attention_units)
