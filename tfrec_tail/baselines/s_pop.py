"""S-POP, from Hidasi et al., "Session-based Recommendations with Recurrent Neural Networks"."""

from typing import Any

import keras
import numpy as np
from keras import ops
from pydantic import Field

from tfrec_core.arrays import PADDING, Tensor
from tfrec_core.config import Config
from tfrec_core.recommender import Recommender
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail.output import cells


def votes_over(prior: Tensor, items: Tensor, votes: Tensor) -> dict[str, Tensor]:
    """`scores` from a `prior` `[catalogue]`, plus the `votes` for `items`, each `[batch, any]`."""
    totals = ops.sum(prior) + ops.sum(votes, axis=1, keepdims=True)
    shares = ops.scatter_update(
        prior / totals, cells(items), ops.reshape(votes / totals, [-1]), reduction="add"
    )
    return {"scores": ops.log(shares)}


class SessionPopularityConfig(Config):
    max_length: int = Field(200, ge=1, le=2000)


@keras.saving.register_keras_serializable("tfrec")
class SessionPopularity(Recommender):
    """The session's most clicked items, and then the log's. The whole log counts as one click."""

    config_class = SessionPopularityConfig
    config: SessionPopularityConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        self.built = True

    @property
    def max_length(self) -> int:
        return self.config.max_length

    def call(self, history: Tensor) -> dict[str, Tensor]:
        history = ops.cast(history, "int32")
        clicks = ops.cast(history != PADDING, "float32")
        return votes_over(np.exp(self.vocabulary.log_popularity()), ops.maximum(history, 0), clicks)
