"""Item ids as Python callers give them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfrec_core.errors import TfrecError


def is_id_list(value: Any) -> bool:
    """Whether `value` is a collection of ids rather than one id."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def id_texts(ids: Iterable[Any]) -> list[str]:
    """Each id as the text that `read_interactions` would make of it.

    >>> id_texts(["7.0", 7.0, 7, b"tea"])
    ['7.0', '7', '7', 'tea']
    """
    if not is_id_list(ids) or getattr(ids, "ndim", 1) != 1:
        raise TfrecError(
            f'Give ids as a flat list, such as ["tea"], not as a {type(ids).__name__}.'
        )
    return [_text(item) for item in ids]


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode()
    return str(item).removesuffix(".0") if isinstance(item, float | np.floating) else str(item)
