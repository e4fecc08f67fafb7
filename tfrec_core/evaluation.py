"""Scoring a model on every prefix of some sessions, through the path that serves it."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from tfrec_core.arrays import PADDING, Array
from tfrec_core.errors import TfrecError
from tfrec_core.metrics import NextItemMetrics
from tfrec_core.recommender import Recommender
from tfrec_core.requests import IdLists, Request, check_options
from tfrec_core.sessions import Sessions
from tfrec_core.sources import Source
from tfrec_core.vocabulary import Vocabulary

EXAMPLES_PER_CHUNK = 2**16


class Examples:
    """Clicks to predict, each from the earlier clicks of its session.

    Args:
        sessions: the log.
        targets: the places in it of the clicks to predict; by default, all that have a history.
    """

    def __init__(self, sessions: Sessions, targets: Array | None = None) -> None:
        self.sessions = sessions
        self.targets = sessions.targets if targets is None else targets
        if not len(self.targets):
            raise TfrecError(
                "There is nothing to predict, since no session has two clicks. Check that the "
                "session column gives all the clicks of a visit the same id."
            )

    @classmethod
    def of_log(cls, log: Source | Sessions, known_ids: Array) -> Self:
        """Every example of a separate log, which must use the same ids as the model."""
        sessions = Sessions.read(log)
        if set(known_ids).isdisjoint(sessions.ids):
            raise TfrecError(
                f"The log to score shares no item with the model: it has ids like "
                f"{sessions.ids[0]!r}, and the model {known_ids[0]!r}. Check its item column."
            )
        return cls(sessions)

    @classmethod
    def since(cls, sessions: Sessions, moment: int) -> Self:
        """The clicks from `moment` on. A session that began earlier keeps its history."""
        active = sessions.take(np.flatnonzero(sessions.last_moments >= moment))
        return cls(active, active.targets[active.moment[active.targets] >= moment])

    def __len__(self) -> int:
        return len(self.targets)

    def unknown_targets(self, vocabulary: Vocabulary) -> int:
        """How many of the targets are not in `vocabulary`."""
        is_unknown = vocabulary.indices(self.sessions.ids) == PADDING
        return int(is_unknown[self.sessions.codes[self.targets]].sum())

    def sample(self, size: int) -> Self:
        """At most `size` of the examples, the same ones each time."""
        return type(self)(self.sessions, np.random.default_rng(0).permutation(self.targets)[:size])


def evaluate(
    model: Recommender, log: Source | Sessions | Examples, k: int = 20, tail_boost: float = 0.0
) -> dict[str, float]:
    """Rank the whole catalogue for every prefix of `log`. An unknown target is a miss.

    Returns:
        `recall@k`, `mrr@k`, `coverage@k`, `tail_coverage@k`, `tail@k`, `tail_recall@k` and
        `new_recall@k`, as fractions.
    """
    check_options(k, tail_boost)
    examples = log if isinstance(log, Examples) else Examples.of_log(log, model.vocabulary.ids)
    metrics = NextItemMetrics(model.vocabulary, k)
    ids = model.vocabulary.ids
    width = min(k, len(model.vocabulary))
    for windows, owners, targets, is_new in _batches(model, examples):
        rows, places = np.nonzero(windows != PADDING)
        history = IdLists(rows.astype(np.int32), ids[windows[rows, places]])
        request = Request.uniform(history, len(windows), width, tail_boost, exclude_seen=False)
        metrics.update(model.ranker.rank(request).indices.numpy(), owners, targets, is_new)
    return metrics.result()


def _batches(model: Recommender, examples: Examples) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Distinct windows of known clicks, with the owner, target and novelty of their examples."""
    sessions = examples.sessions
    clicks = model.vocabulary.indices(sessions.ids)[sessions.codes]
    is_new = ~pd.Index(sessions.session * len(sessions.ids) + sessions.codes).duplicated()
    known = np.append(PADDING, clicks[clicks != PADDING])
    known_before = np.append(0, np.cumsum(clicks != PADDING))
    known_before_session = np.repeat(known_before[sessions.starts], sessions.lengths)
    steps_back = np.arange(model.max_length)[::-1]

    for start in range(0, len(examples), EXAMPLES_PER_CHUNK):
        targets = examples.targets[start : start + EXAMPLES_PER_CHUNK]
        places = known_before[targets, None] - steps_back
        windows = known[np.where(places > known_before_session[targets, None], places, 0)]
        # Padding sorts first, so this also groups windows of one length, which saves GRU steps.
        windows, owners = np.unique(windows, axis=0, return_inverse=True)
        for first in range(0, len(windows), model.ranker.batch_size):
            batch = windows[first : first + model.ranker.batch_size]
            mine = (owners >= first) & (owners < first + len(batch))
            yield batch, owners[mine] - first, clicks[targets[mine]], is_new[targets[mine]]
