"""What a model is asked in a test: a session's next click, or a user's hidden items."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tfrec_core.arrays import PADDING, Array, is_first
from tfrec_core.errors import TfrecError
from tfrec_core.histories import MIN_POSITIVES, Histories
from tfrec_core.sessions import Sessions
from tfrec_core.vocabulary import Vocabulary

PLACES_PER_CHUNK = 2**21
"""The size of the windows of clicks that are held at once."""
HIDDEN_SHARE = 0.2
MIN_NEWEST = 10_000
LARGE_CATALOGUE = 100_000


def affordable(examples: int, items: int) -> int:
    """So many `examples`, or down to a tenth for a large catalogue, as each scores it all."""
    return round(examples * min(max(LARGE_CATALOGUE / items, 0.1), 1))


def require_shared_items(ids: Array, known_ids: Array) -> None:
    """Raise if a log's ids are all strange to a model."""
    if set(known_ids).isdisjoint(ids):
        raise TfrecError(
            f"The log shares no item with the model: it has ids like {ids[0]!r}, and the model "
            f"{known_ids[0]!r}. Check its item column."
        )


class Batch(NamedTuple):
    """Some examples. Those with the same history share it, and so share a list."""

    size: int  # the number of histories
    rows: Array  # [clicks]: the history that each known click is in, never falling
    clicks: Array  # [clicks]: item indices, oldest first
    owners: Array  # [examples]: each example's history
    numbers: Array  # [examples]: each example's place among all of them
    examples: Array  # [targets]: each target's example
    targets: Array  # [targets]: item indices, or PADDING for an unknown item
    is_new: Array  # [targets]: whether the item is absent from its history

    @classmethod
    def joined(cls, batches: list[Batch]) -> Batch:
        """One batch of all these."""
        shifted, histories, examples = [], 0, 0
        for batch in batches:
            rows, owners = batch.rows + histories, batch.owners + histories
            moved = batch._replace(rows=rows, owners=owners, examples=batch.examples + examples)
            shifted.append(moved[1:])
            histories, examples = histories + batch.size, examples + len(owners)
        return cls(histories, *map(np.concatenate, zip(*shifted, strict=True)))


class Examples:
    """Questions with known answers.

    Attributes:
        sessions: the log.
        targets: the places in it of the items to predict.
    """

    exclude_seen: ClassVar[bool]
    watched: ClassVar[tuple[str, ...]]
    """The metrics whose mean chooses between epochs, and between settings."""
    deeper: ClassVar[tuple[str, ...]] = ()
    """Metrics that are reported whatever the length of the list."""

    sessions: Sessions
    targets: Array

    @staticmethod
    def of_log(log: Sessions, known_ids: Array) -> Examples:
        """Every example of a separate log, which must use the same ids as the model."""
        require_shared_items(log.ids, known_ids)
        return HiddenItems(log) if isinstance(log, Histories) else NextClicks(log)

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def session_numbers(self) -> Array:
        """`[examples]`: the session or user of each."""
        raise NotImplementedError

    @property
    def history_lengths(self) -> Array:
        """`[examples]`: the clicks or positives that each is predicted from, known or not."""
        raise NotImplementedError

    def sample(self, size: int) -> Self:
        """At most `size` of the examples, the same ones each time."""
        raise NotImplementedError

    def newest(self) -> Self:
        """The examples that are most like those to come."""
        return self

    def batches(self, vocabulary: Vocabulary, max_length: int, size: int) -> Iterator[Batch]:
        """Batches of at most `size` histories, for a model that reads `max_length` clicks."""
        raise NotImplementedError

    def unknown_targets(self, vocabulary: Vocabulary) -> int:
        """How many of the targets are not in `vocabulary`."""
        return int(np.sum(self._indices(vocabulary)[self.targets] == PADDING))

    def _indices(self, vocabulary: Vocabulary) -> Array:
        return np.asarray(vocabulary.indices(self.sessions.ids)[self.sessions.codes])


class NextClicks(Examples):
    """Clicks to predict, each from the earlier clicks of its session; by default, all of them."""

    exclude_seen = False
    watched = ("recall@20", "mrr@20")

    def __init__(self, sessions: Sessions, targets: Array | None = None) -> None:
        self.sessions = sessions
        self.targets = sessions.targets if targets is None else targets
        if not len(self.targets):
            raise TfrecError(
                "There is nothing to predict, since no session has two clicks. Check that the "
                "session column gives all the clicks of a visit the same id."
            )

    @classmethod
    def since(cls, sessions: Sessions, moment: int) -> Self:
        """The clicks from `moment` on. A session that began earlier keeps its history."""
        active = sessions.take(np.flatnonzero(sessions.last_moments >= moment))
        return cls(active, active.targets[active.moment[active.targets] >= moment])

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def session_numbers(self) -> Array:
        return np.asarray(np.searchsorted(self.sessions.starts, self.targets, side="right") - 1)

    @property
    def history_lengths(self) -> Array:
        return np.asarray(self.targets - self.sessions.starts[self.session_numbers])

    def sample(self, size: int) -> Self:
        return type(self)(self.sessions, np.random.default_rng(0).permutation(self.targets)[:size])

    def newest(self) -> Self:
        by_time = self.targets[np.argsort(self.sessions.moment[self.targets])]
        return type(self)(self.sessions, by_time[-max(len(self) // 2, MIN_NEWEST) :])

    def batches(self, vocabulary: Vocabulary, max_length: int, size: int) -> Iterator[Batch]:
        sessions, clicks = self.sessions, self._indices(vocabulary)
        is_new = is_first(sessions.pairs())
        known = np.append(PADDING, clicks[clicks != PADDING])
        known_before = np.append(0, np.cumsum(clicks != PADDING))
        known_before_session = np.repeat(known_before[sessions.starts], sessions.lengths)
        steps_back = np.arange(min(max_length, sessions.lengths.max()))[::-1]

        chunk = max(PLACES_PER_CHUNK // (len(steps_back) + 1), 1)
        for start in range(0, len(self), chunk):
            targets = self.targets[start : start + chunk]
            places = known_before[targets, None] - steps_back
            windows = known[np.where(places > known_before_session[targets, None], places, 0)]
            # Padding sorts first, so this also groups windows of one length, which saves GRU steps.
            windows, owners = np.unique(windows, axis=0, return_inverse=True)
            for first in range(0, len(windows), size):
                batch = windows[first : first + size]
                mine = (owners >= first) & (owners < first + size)
                yield Batch(
                    size=len(batch),
                    rows=np.nonzero(batch != PADDING)[0],
                    clicks=batch[batch != PADDING],
                    owners=owners[mine] - first,
                    numbers=start + np.flatnonzero(mine),
                    examples=np.arange(mine.sum()),
                    targets=clicks[targets[mine]],
                    is_new=is_new[targets[mine]],
                )


class HiddenItems(Examples):
    """Users, each with a fifth of their positives to predict from the rest.

    The fifth is random, but the same each time.

    Args:
        may_hide: the only positives that can be targets. Each user needs one.
    """

    exclude_seen = True
    watched = ("ndcg@100",)
    deeper = ("recall@50", "ndcg@100")

    sessions: Histories

    def __init__(self, histories: Histories, may_hide: Array | None = None) -> None:
        if not len(histories.testable):
            raise TfrecError(
                f"There is nothing to predict, since no user has {MIN_POSITIVES} positives. A log "
                "to score must hold whole users, and not a few rows of each. Also check the user "
                "column and --min-rating."
            )
        shortest_first = np.argsort(histories.lengths[histories.testable], kind="stable")
        order = histories.testable[shortest_first]
        self.sessions = users = histories.take(order)
        self._may_hide = np.ones(len(users.codes), bool)
        if may_hide is not None:
            self._may_hide = may_hide[histories.places(order)]
        chances = np.random.default_rng(0).random(len(users.codes)) + ~self._may_hide
        shuffled = np.lexsort((chances, users.session))
        rank = np.arange(len(shuffled)) - users.starts[users.session]
        hidden = (HIDDEN_SHARE * users.lengths).astype(int)
        self.targets = np.sort(shuffled[(rank < hidden[users.session]) & self._may_hide[shuffled]])

    def __len__(self) -> int:
        return len(self.sessions)

    @property
    def session_numbers(self) -> Array:
        return np.arange(len(self))

    @property
    def history_lengths(self) -> Array:
        hidden = np.bincount(self.sessions.session[self.targets], minlength=len(self))
        return np.asarray(self.sessions.lengths - hidden)

    def sample(self, size: int) -> Self:
        users = np.sort(np.random.default_rng(0).permutation(len(self))[:size])
        return type(self)(self.sessions.take(users), self._may_hide[self.sessions.places(users)])

    def batches(self, vocabulary: Vocabulary, max_length: int, size: int) -> Iterator[Batch]:
        items, users = self._indices(vocabulary), self.sessions.session
        is_input = items != PADDING
        is_input[self.targets] = False
        bounds = np.append(self.sessions.starts[::size], len(items))
        for number, (start, end) in enumerate(itertools.pairwise(bounds)):
            first, inputs = number * size, start + np.flatnonzero(is_input[start:end])
            targets = self.targets[slice(*np.searchsorted(self.targets, [start, end]))]
            count = min(size, len(self) - first)
            yield Batch(
                size=count,
                rows=users[inputs] - first,
                clicks=items[inputs],
                owners=np.arange(count),
                numbers=first + np.arange(count),
                examples=users[targets] - first,
                targets=items[targets],
                is_new=np.ones(len(targets), bool),
            )
