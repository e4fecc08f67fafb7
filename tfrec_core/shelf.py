"""The older sessions of a large log, which wait on disk until a training step needs them."""

import tempfile
import weakref
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfrec_core.arrays import Array, run_starts

if TYPE_CHECKING:
    from tfrec_core.sessions import Sessions


class Shard(NamedTuple):
    """A random sample of the sessions, in the int32 arrays of `Sessions`."""

    codes: Array
    session: Array
    moment: Array  # below 0, since the sessions in memory begin there


class Shelf:
    """Shards in a temporary file. It has no name, so it goes even if the process is killed.

    Attributes:
        item_clicks, sessions, too_short: as in `Sessions`, for all the shards.
        first_moment: that of the oldest click.
        checksum: tells one shelf from another.
    """

    def __init__(self, items: int) -> None:
        self._file = tempfile.TemporaryFile(prefix="tfrec-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []
        self.item_clicks = np.zeros(items, np.int64)
        self.sessions = self.too_short = self.first_moment = self.checksum = 0

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> Shard:
        offset, clicks = self._places[number]
        if not clicks:
            return Shard(*np.empty((3, 0), np.int32))
        return Shard(*np.memmap(self._file, np.int32, "r", offset, (3, clicks)))

    def add(self, shard: Shard) -> None:
        self._places.append((self._file.seek(0, 2), len(shard.codes)))
        for column in shard:
            values = np.ascontiguousarray(column, np.int32).data
            self._file.write(values)
            self.checksum = zlib.crc32(values, self.checksum)
        self._file.flush()
        lengths = np.diff(np.flatnonzero(run_starts(shard.session)), append=len(shard.codes))
        self.item_clicks += np.bincount(shard.codes, minlength=len(self.item_clicks))
        self.sessions += len(lengths)
        self.too_short += int(np.sum(lengths == 1))
        self.first_moment = int(shard.moment.min(initial=self.first_moment))

    def only_items(self, is_kept: Array) -> Shelf:
        """Another shelf, of the clicks on the items that a mask picks."""
        shelf = Shelf(len(self.item_clicks))
        for shard in map(self.__getitem__, range(len(self))):
            clicks = is_kept[shard.codes]
            shelf.add(Shard(*(column[clicks] for column in shard)))
        return shelf

    def beside(self, number: int, newer: Sessions) -> Sessions:
        """That shard and then the `newer` sessions, as one log without times or keys."""
        codes, session, moment = self[number]
        session = np.append(session, newer.session + session.max(initial=0) + 1)
        return replace(
            newer,
            codes=np.append(codes, newer.codes),
            session=session,
            moment=np.append(moment, newer.moment),
            clock=None,
            keys=np.broadcast_to(np.uint64(0), session.max(initial=0) + 1),
        )
