"""What an export does where a request is silent."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfrec_core.arrays import PADDING
from tfrec_core.errors import TfrecError
from tfrec_core.ids import id_texts
from tfrec_core.recommender import Recommender
from tfrec_core.requests import check_options

MAX_K = 10_000
"""Replies are padded to the largest `k`, so it has a limit: this, or the catalogue if larger."""


@dataclass(frozen=True)
class Defaults:
    """The options of `Recommender.recommend`, with only the known ids in `allow`."""

    k: int
    tail_boost: float
    exclude_seen: bool
    allow: list[str] | None
    exclude: list[str]

    @classmethod
    def checked(
        cls,
        model: Recommender,
        k: int,
        tail_boost: float | None,
        exclude_seen: bool | None,
        allow: Iterable[Any] | None,
        exclude: Iterable[Any],
    ) -> Self:
        """Refuse defaults that would leave every request without an answer."""
        tail_boost = model.boost_or_own(tail_boost)
        check_options(k, tail_boost)
        if k > max_k(model):
            raise TfrecError(f"k is {k:,}. An export of this model lists at most {max_k(model):,}.")
        allowed = None if allow is None else _allowed(model, id_texts(allow))
        excluded = sorted(set(id_texts(exclude)))
        defaults = cls(
            int(k), float(tail_boost), model.excludes_seen(exclude_seen), allowed, excluded
        )
        if defaults.shown(model) == []:
            raise TfrecError("Every item is excluded, so every list would be empty. Exclude fewer.")
        return defaults

    def shown(self, model: Recommender) -> list[str] | None:
        """The ids that `allow` and `exclude` leave, or None if there is neither."""
        if not self.exclude:
            return self.allow
        return list(set(self.allow or model.vocabulary.ids).difference(self.exclude))


def max_k(model: Recommender) -> int:
    """The longest list that a request may ask for."""
    return max(MAX_K, len(model.vocabulary))


def _allowed(model: Recommender, ids: list[str]) -> list[str]:
    indices = model.vocabulary.indices(ids)
    if np.all(indices == PADDING):
        raise TfrecError(
            f"The model knows none of the {len(ids):,} allowed ids, so every list would be empty. "
            f"They start {ids[:2]}, and the model's look like {model.vocabulary.ids[:2].tolist()}."
        )
    return list(model.vocabulary.ids[np.unique(indices[indices != PADDING])])
