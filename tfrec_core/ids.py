"""Item ids as Python callers give them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array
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


def history_texts(histories: Iterable[Iterable[Any]]) -> list[list[str]]:
    """`id_texts` of each history."""
    lists = list(histories)
    if isinstance(histories, str) or not all(map(is_id_list, lists)):
        raise TfrecError('Give a list of histories, each a list of ids: [["tea", "jam"]].')
    return [id_texts(history) for history in lists]


def padded(histories: Sequence[Sequence[str]]) -> Array:
    """Bytes `[histories, length]`, filled out with `""`, which is padding."""
    matrix = np.full((len(histories), max([1, *map(len, histories)])), b"", object)
    for row, history in zip(matrix, histories, strict=True):
        row[: len(history)] = np.array([item.encode() for item in history], object)
    return matrix


def padded_batches(histories: Sequence[Sequence[str]], size: int) -> Iterator[Array]:
    """`padded`, `size` rows at a time. No histories give one blank row, to learn a shape from."""
    for start in range(0, max(len(histories), 1), size):
        yield padded(histories[start : start + size] or [[]])


def one_filter_each(name: str, ids: Iterable[Any] | None, histories: int) -> list[list[str]]:
    """A filter is one list of ids for all the histories, or one list for each.

    In a request, no ids mean no filter, so an empty filter becomes a lone padding.
    """
    if ids is None:
        return [[]] * histories
    if not is_id_list(ids) or isinstance(ids, pd.DataFrame):
        raise TfrecError(f"{name} takes a list of ids, not a {type(ids).__name__}.")
    entries = list(ids)
    if not any(map(is_id_list, entries)):
        return [id_texts(entries) or [""]] * histories
    if len(entries) != histories:
        raise TfrecError(
            f"{name} has {len(entries)} entries for {histories} histories. Give one list of ids "
            "for all the histories, or one list for each."
        )
    return [id_texts(entry) or [""] for entry in entries]


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode()
    return str(item).removesuffix(".0") if isinstance(item, float | np.floating) else str(item)
