"""Finding out what some settings do, before there is a log."""

from collections.abc import Mapping
from typing import Any

from tfrec_core.recommender import Recommender
from tfrec_core.vocabulary import Vocabulary


def miniature(model_class: type[Recommender], settings: Mapping[str, Any]) -> Recommender:
    """A model of two items. Making it raises for settings that are wrong, or that clash."""
    config = model_class.config_class.parse(settings)
    return model_class(Vocabulary(["a", "b"], [2, 1], head_size=1), **dict(config))
