"""Which settings are worth tuning, and how far."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrec_core.miniature import miniature
from tfrec_core.recommender import Recommender

FACTORS = {
    "dim": 2.5,
    "units": 4,
    "attention_units": 4,
    "learning_rate": 5,
    "logit_scale": 2,
    "half_life": 4,
    "batch_clicks": 4,
    "weight_decay": 10,
    "beta": 5,
    "free_bits": 4,
    "l1": 10,
    "neighbours": 8,
    "shrinkage": 20,
}
"""How many times more, or less, than the model's default. Models differ too much for one range."""
SPANS = {"dropout": (0.0, 0.7), "alpha": (0.0, 1.0)}
OPTIONAL_WIDTHS = {"units", "attention_units"}
"""A model may have these settings without the layers that they are for."""


class Range(NamedTuple):
    """The values to try. They are whole numbers if the default is one."""

    default: float
    low: float
    high: float
    is_log: bool


def search_space(model_class: type[Recommender], settings: Mapping[str, Any]) -> dict[str, Range]:
    """A range for each setting that matters. One that is off, or left to validation, stays so."""
    model, space = miniature(model_class, settings), {}
    unused = {name for name in OPTIONAL_WIDTHS if not _changes_weights(model, name)}
    for name, default in model.config:
        if name in SPANS:
            low, high = SPANS[name]
            space[name] = Range(default, min(low, default), max(high, default), is_log=False)
        elif name in FACTORS and default and name not in unused:
            low, high = default / FACTORS[name], default * FACTORS[name]
            if isinstance(default, int):
                low, high = math.ceil(low), int(high)
            space[name] = Range(default, low, high, is_log=True)
    return space


def _changes_weights(model: Recommender, width: str) -> bool:
    settings = dict(model.config)
    if width not in settings:
        return False
    wider = miniature(type(model), settings | {width: settings[width] + 1})
    return [each.shape for each in wider.weights] != [each.shape for each in model.weights]
