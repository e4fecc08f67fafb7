"""The baseline that every model must beat."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Tensor
from tfrec_core.recommender import Recommender
from tfrec_core.vocabulary import Vocabulary


@keras.saving.register_keras_serializable("tfrec")
class Popularity(Recommender):
    """POP: the most clicked items, whatever the history."""

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        self.built = True

    @property
    def max_length(self) -> int:
        return 0

    def call(self, history: Tensor) -> dict[str, Tensor]:
        scores = ops.convert_to_tensor(self.vocabulary.log_popularity())
        return {"scores": ops.broadcast_to(scores, (ops.shape(history)[0], len(self.vocabulary)))}
