"""Trying an export against its Keras model, before any server can see it."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import padded
from tfrec_core.recommender import Recommender
from tfrec_export.defaults import Defaults
from tfrec_export.runtime import Runtime
from tfrec_export.versions import write_warmup
from tfrec_export.wire import make_example, predict_request, reply_table

HISTORY_LENGTHS = (0, 1, 2, 3, 8, 40)
_are_close = partial(np.allclose, atol=2e-3, rtol=1e-4)


def rehearse(model: Recommender, defaults: Defaults, version: Path) -> None:
    """Raise unless each signature answers as `model` does. The requests become the warm-up."""
    runtime, ids, rng = Runtime(version), model.vocabulary.ids, np.random.default_rng(0)
    histories = [rng.choice(ids, length).tolist() for length in HISTORY_LENGTHS]
    items = [ids[0], ids[-1]]
    allow = None if defaults.allowed is None else ids[defaults.allowed]
    lists = model.recommend(
        histories, defaults.k, defaults.tail_boost, None, allow, defaults.exclude_seen
    )
    trials: dict[str, tuple[Array, pd.DataFrame | Array]] = {
        "serving_default": (padded(histories), lists),
        "recommend": (np.array([make_example(history) for history in histories], object), lists),
    }
    if "embed" in runtime.signatures:
        trials["similar_items"] = (
            padded([items])[0],
            model.similar_items(items, defaults.k, allow),
        )
        trials["embed"] = (padded(histories), model.embed(histories))

    for signature, (batch, expected) in trials.items():
        if not _agree(runtime.predict(signature, batch), expected):
            raise TfrecError(
                f"The export's {signature} does not answer as the Keras model does, so no version "
                "was written. Check that the model's call uses only its weights and its input."
            )
    write_warmup(version, (predict_request(name, batch) for name, (batch, _) in trials.items()))


def _agree(reply: dict[str, Array], expected: pd.DataFrame | Array) -> bool:
    if not isinstance(expected, pd.DataFrame):
        return _are_close(reply["vectors"], expected)
    served = reply_table(reply)
    if served["rank"].tolist() != expected["rank"].tolist():
        return False
    # Rounding may swap two items whose scores are all but equal, even across the end of a list.
    expected = expected.assign(history=served["history"])
    of_same_item = served.merge(expected, "left", ["history", "item_id"])["score_y"]
    of_same_item = of_same_item.fillna(expected.groupby("history")["score"].transform("min"))
    return _are_close([expected["score"], of_same_item], served["score"])
