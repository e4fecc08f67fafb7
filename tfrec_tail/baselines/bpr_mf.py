"""BPR-MF: Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009."""

import keras

from tfrec_core.arrays import Tensor
from tfrec_tail.baselines.parts import PAIRWISE, Baseline, Encoder, prefix_means


class MeanEncoder(Encoder):
    """An anonymous session has no vector of its own, so the mean of its items' stands in."""

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        embedded = self.drop(embedded)
        return embedded, prefix_means(embedded, starts, last_only)


@keras.saving.register_keras_serializable("tfrec")
class BPRMF(Baseline):
    """Matrix factorisation, trained to put the next item above any other."""

    encoder_class = MeanEncoder
    config_class = PAIRWISE
