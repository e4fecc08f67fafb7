"""TailNet: Liu and Zheng, "Long-tail Session-based Recommendation", RecSys 2020."""

import keras

from tfrec_tail.config import SessionConfig
from tfrec_tail.layers.encoder import TailNetEncoder
from tfrec_tail.session_model import SessionModel


@keras.saving.register_keras_serializable("tfrec")
class TailNet(SessionModel):
    """The next item of an anonymous session, with the long tail in view.

    The defaults are the most accurate settings; `PAPER` holds the paper's.
    """

    config: SessionConfig

    def make_encoder(self) -> keras.Layer:
        config = self.config
        return TailNetEncoder(
            config.units,
            config.attention_units,
            normalize=config.softmax_attention,
            max_distance=config.max_length - 1 if config.softmax_attention else 0,
            tied=config.tied_embeddings,
            mark_repeats=config.repeat_pointer,
            dropout=config.dropout,
        )
