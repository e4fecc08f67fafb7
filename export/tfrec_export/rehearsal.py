"""Trying an export against its Keras model, before any server can see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import padded
from tfrec_core.recommender import Recommender
from tfrec_export.defaults import Defaults
from tfrec_export.runtime import Runtime
from tfrec_export.versions import write_warmup
from tfrec_export.wire import make_example, predict_request, reply_table

HISTORY_LENGTHS = (0, 1, 3, 40)
DEPTH = 10_000
"""How far down each ranking is checked."""
_are_close = partial(np.allclose, atol=2e-3, rtol=1e-4)


@contextmanager
def _in_full_precision() -> Iterator[None]:
    """By default a GPU rounds the factors of a product, and the CPU's runtime does not."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


@_in_full_precision()
def rehearse(model: Recommender, defaults: Defaults, version: Path) -> None:
    """Raise unless each signature answers as `model` does. The requests become the warm-up."""
    runtime, ids, rng = Runtime(version), model.vocabulary.ids, np.random.default_rng(0)
    stranger = max(ids, key=len) + "?"
    histories = [[*rng.choice(ids, length), stranger] for length in HISTORY_LENGTHS]
    items = [ids[0], ids[-1]]
    batches = {
        "serving_default": padded(histories),
        "recommend": np.array([make_example(history) for history in histories], object),
        "similar_items": padded([items])[0],
        "embed": padded(histories),
    }
    replies = {name: runtime.predict(name, batches[name]) for name in runtime.signatures}
    depth = min(DEPTH, len(ids))
    deep = runtime.predict("recommend", [make_example(each, k=depth) for each in histories])

    allow, deepest = defaults.shown(model), min(2 * max(depth, defaults.k), len(ids))
    lists, deep_lists, rankings = (
        model.recommend(histories, k, defaults.tail_boost, None, allow, defaults.exclude_seen)
        for k in (defaults.k, depth, deepest)
    )
    verdicts = {
        "serving_default": _agree(replies["serving_default"], lists, rankings),
        "recommend": _agree(replies["recommend"], lists, rankings)
        and _agree(deep, deep_lists, rankings)
        and np.all(deep["unknown"] == 1),
    }
    if model.has_vectors:
        lists, rankings = (model.similar_items(items, k, allow) for k in (defaults.k, deepest))
        rankings["history"] = rankings["source"].map(items.index)
        verdicts["similar_items"] = _agree(replies["similar_items"], lists, rankings)
        verdicts["embed"] = _are_close(replies["embed"]["vectors"], model.embed(histories))

    if wrong := [name for name, is_right in verdicts.items() if not is_right]:
        raise TfrecError(
            f"The export does not answer as the Keras model does in {', '.join(wrong)}, so no "
            "version was written. Check that the model's call uses only its weights and its input."
        )
    write_warmup(version, (predict_request(name, batches[name]) for name in replies))


def _agree(reply: dict[str, Array], lists: pd.DataFrame, rankings: pd.DataFrame) -> bool:
    """Rounding may swap near ties, so each place and each item is held to its score."""
    served = reply_table(reply)
    own = served.merge(rankings, "left", ["history", "item_id"], suffixes=("_served", ""))
    counts = np.bincount(served["history"], minlength=len(reply["items"]))
    return (
        np.array_equal(served["rank"], lists["rank"])
        and _are_close([lists["score"], own["score"]], served["score"])
        and np.array_equal(served.get("is_tail", own["is_tail"]), own["is_tail"])
        and np.array_equal(reply.get("count", counts), counts)
    )
