"""Measuring which items a model seldom offers, for the targeted boost to favour."""

import numpy as np

from tfrec_core.arrays import Tensor
from tfrec_core.boosting import rarity_of
from tfrec_core.evaluation import MakeRequest, answers
from tfrec_core.examples import Batch, Examples, affordable
from tfrec_core.recommender import Recommender
from tfrec_core.sessions import Sessions

SAMPLE = 10_000


def measure_rarity(model: Recommender, log: Sessions) -> None:
    """Set `model.rarity` from each item's total probability over the newest histories of `log`."""
    testable = log.testable
    if model.rarity is None or not len(testable):
        return
    size = affordable(SAMPLE, len(model.vocabulary))
    newest = testable[np.argsort(log.last_moments[testable], kind="stable")[-size:]]
    examples = Examples.of_log(log.take(newest), model.vocabulary.ids).sample(size)
    exposure_of = model.ranker.compiled_exposure

    def of_batch(batch: Batch, request: MakeRequest) -> Tensor:
        return exposure_of(request(1, 0.0), np.bincount(batch.owners).astype(np.float32))

    exposure = sum(answers(model, examples, of_batch))
    model.rarity.assign(rarity_of(np.asarray(exposure), model.vocabulary.head_size))
