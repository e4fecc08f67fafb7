"""The events that a run has learned, by which retraining tells new ones from old."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array, run_starts, stable_order
from tfrec_core.errors import TfrecError
from tfrec_core.histories import Histories
from tfrec_core.sessions import Sessions, moments
from tfrec_core.vocabulary import Vocabulary, checksum_of

MAX_CLICKS = 5_000_000
"""Only the newest clicks are remembered. Users are kept whole, to solve for weights again."""
MIN_OVERLAP = 10


@dataclass(frozen=True)
class Memory:
    """A log whose `ids` are its model's, and whether its oldest clicks have been forgotten."""

    log: Sessions
    has_forgotten: bool

    @classmethod
    def of(cls, log: Sessions, vocabulary: Vocabulary, has_forgotten: bool = False) -> Self:
        """What to keep of the log that a model has learned."""
        if log.shelf is not None:
            log, has_forgotten = replace(log, shelf=None), True
        if log.task == "sessions" and len(log.codes) > MAX_CLICKS:
            log, has_forgotten = log.newest(MAX_CLICKS), True
        codes = vocabulary.indices(log.ids)[log.codes]
        return cls(replace(log, ids=vocabulary.ids, codes=codes), has_forgotten)

    @classmethod
    def blank(cls, like: Sessions, vocabulary: Vocabulary) -> Self:
        """A memory of nothing."""
        return cls(replace(like.select(np.array([], int)), ids=vocabulary.ids), False)

    def write(self, path: Path) -> None:
        log = self.log
        np.savez(
            path,
            keys=log.keys[log.session[log.starts]],
            lengths=log.lengths,
            items=log.codes,
            seconds=_seconds(log) if log.clock is not None else np.array([], np.uint32),
            has_forgotten=self.has_forgotten,
            checksum=checksum_of(log.ids),
        )

    @classmethod
    def read(cls, path: Path, vocabulary: Vocabulary, task: str) -> Self:
        with np.load(path) as file:
            if file["checksum"] != checksum_of(vocabulary.ids):
                raise ValueError("It numbers the items of another vocabulary.")
            seconds = file["seconds"] if len(file["seconds"]) else None
            log = _assemble(
                task, vocabulary.ids, file["items"], file["lengths"], file["keys"], seconds
            )
            return cls(log, bool(file["has_forgotten"]))

    def merge(self, new: Sessions) -> tuple[Sessions, Array]:
        """One log of what is remembered and what `new` adds; and which of its events are new.

        Its `ids` begin with the model's.
        """
        old = self.log
        if old.task == "users":
            old, new = replace(old, clock=None), replace(new, clock=None)
        elif (old.clock is None) != (new.clock is None):
            with_times, without = ("new", "old") if old.clock is None else ("old", "new")
            raise TfrecError(
                f"The {with_times} log has times and the {without} one has none, so their events "
                "cannot be told apart. Give both the same --time-column, or train afresh."
            )
        places, ids = pd.factorize(np.concatenate([old.ids, new.ids]))
        new = replace(new, ids=ids, codes=places[len(old.ids) :][new.codes].astype(np.int32))
        is_new = ~self._has_seen(old, new)

        if old.task == "users":
            new, is_new = new.select(is_new), is_new[is_new]
        else:  # A session that goes on brings its earlier clicks with it, in place of the old copy.
            is_active = np.repeat(new.touched_by(is_new), new.lengths)
            new, is_new = new.select(is_active), is_new[is_active]
            old = old.select(~shared_events(old, new))
        return _join(old, new, np.append(np.zeros(len(old.codes), bool), is_new))

    def _has_seen(self, old: Sessions, new: Sessions) -> Array:
        is_seen = shared_events(new, old)
        if old.clock is not None and len(old.codes):
            known, seconds = _seconds(old), _seconds(new)
            first, last = known.min(), known.max()
            # Sessions may be named anew in each export. Then the items and times still all agree.
            is_alike = shared_events(*(replace(log, keys=0 * log.keys) for log in (new, old)))
            overlap = is_alike[(first < seconds) & (seconds < last)]
            if len(overlap) >= MIN_OVERLAP and overlap.mean() > 0.95:
                is_seen |= is_alike & ((seconds < last) | (is_seen.sum() < overlap.sum() / 2))
            is_seen |= self.has_forgotten & (seconds <= first)
        elif self.has_forgotten and is_seen.any():
            is_seen |= new.moment < new.moment[is_seen].min()
        return is_seen


def shared_events(log: Sessions, other: Sessions) -> Array:
    """Whether `other`, which numbers items alike, has each event's owner, item and second."""
    return np.asarray(pd.Index(_fingerprints(log)).isin(_fingerprints(other)))


def _fingerprints(log: Sessions) -> Array:
    mix = pd.util.hash_array
    pairs = mix(mix(log.keys)[log.session] + log.codes.astype(np.uint64))
    return pairs if log.clock is None else pairs + _seconds(log).astype(np.uint64)


def _seconds(log: Sessions) -> Array:
    assert log.clock is not None
    return np.asarray(log.clock[log.moment])


def _join(old: Sessions, new: Sessions, is_new: Array) -> tuple[Sessions, Array]:
    codes = np.append(old.codes, new.codes)
    keys = np.append(old.keys[old.session], new.keys[new.session])
    seconds = None if old.clock is None else np.append(_seconds(old), _seconds(new))
    if old.task == "users":  # A user's new positives join their old ones.
        order = stable_order(keys)
        codes, keys, is_new = codes[order], keys[order], is_new[order]
        starts = np.flatnonzero(run_starts(keys))
    else:
        starts = np.append(old.starts, new.starts + len(old.codes))
    lengths = np.diff(starts, append=len(codes))
    return _assemble(old.task, new.ids, codes, lengths, keys[starts], seconds), is_new


def _assemble(
    task: str, ids: Array, codes: Array, lengths: Array, keys: Array, seconds: Array | None
) -> Sessions:
    numbers = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    kind = Histories if task == "users" else Sessions
    return kind(ids, codes, numbers, *moments(seconds, len(codes), per_second=1), keys)
