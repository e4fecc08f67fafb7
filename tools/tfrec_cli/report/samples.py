"""A few real histories, and what the model recommends after them."""

from typing import NamedTuple

import numpy as np

from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions

LISTS, HISTORY, SHOWN = 4, 3, 6


class Item(NamedTuple):
    """An item as a reader knows it: by its title, if it has one."""

    name: str
    is_tail: bool


def some_of(log: Sessions, count: int, shortest: int = 1) -> Sessions:
    """The same random sessions or users each time, with `shortest` items if any have so many."""
    eligible = np.flatnonzero(log.lengths >= min(shortest, log.lengths.max()))
    return log.take(np.random.default_rng(0).choice(eligible, min(count, len(eligible)), False))


def sample_lists(run: Run, log: Sessions) -> list[tuple[list[Item], list[Item]]]:
    """Pairs of a history's last items and the list for those alone, so that nothing is hidden."""
    sample, vocabulary = some_of(log, LISTS, HISTORY), run.model.vocabulary
    whole = np.split(sample.ids[sample.codes], sample.starts[1:])
    histories = [items[-HISTORY:].tolist() for items in whole]
    table = run.model.recommend(histories, k=SHOWN)

    def named(ids: list[str]) -> list[Item]:
        is_tail = vocabulary.indices(ids) >= vocabulary.head_size
        return [Item(run.titles.get(i, i), tail) for i, tail in zip(ids, is_tail, strict=True)]

    return [
        (named(history), named(table["item_id"][table["history"] == number].tolist()))
        for number, history in enumerate(histories)
    ]
