"""The preparation that the TailNet paper shares with NARM, STAMP and SR-GNN."""

import math
from fractions import Fraction

import numpy as np

from tfrec_core.arrays import Array, run_starts
from tfrec_core.errors import TfrecError
from tfrec_core.reading import Log

_DAY = 86_400 * 10**6


def paper_split(
    log: Log, fraction: Fraction, min_item_clicks: int, test_days: float
) -> tuple[Array, Array, dict[str, int]]:
    """Masks of the training and the test clicks, and the number that each step dropped."""
    if log.times is None:
        raise TfrecError("The split is by time, and this log has none. Give --time-column.")
    owners, codes, dropped = log.owners, log.codes, {}

    def step(name: str, before: Array, after: Array, fix: str) -> Array:
        if not after.any():
            raise TfrecError(f"Nothing is left after the step {name!r}. {fix}")
        dropped[name] = int(before.sum() - after.sum())
        return after

    def long_enough(clicks: Array) -> Array:
        return np.asarray(clicks & (_counts(owners, clicks) >= 2))

    everything = np.ones(len(codes), bool)
    kept = step("sessions of one click", everything, long_enough(everything), "Check the sessions.")
    common = long_enough(kept & (_counts(codes, kept) >= min_item_clicks))
    kept = step("rare items", kept, common, "Lower --min-item-clicks.")

    ends = np.zeros(len(log.keys), np.int64)
    np.maximum.at(ends, owners, log.times)
    is_test = (ends > ends[owners[kept]].max() - test_days * _DAY)[owners]
    training, test = kept & ~is_test, kept & is_test
    if not is_test.any():
        raise TfrecError("No session is left to test on. Raise --test-days.")
    if not training.any():
        raise TfrecError(f"Every session ends in the last {test_days:g} days. Lower --test-days.")
    known = long_enough(test & (_counts(codes, training) > 0))
    test = step("test items that training lacks", test, known, "Lower --test-days.")
    newest = _newest(training, owners, ends, fraction)
    return step("older training sessions", training, newest, "Raise --fraction."), test, dropped


def _counts(numbers: Array, clicks: Array) -> Array:
    """For each click, how many of the chosen `clicks` have its number."""
    return np.bincount(numbers[clicks], minlength=numbers.max() + 1).astype(np.int32)[numbers]


def _newest(clicks: Array, owners: Array, ends: Array, fraction: Fraction) -> Array:
    """The sessions with that `fraction` of the examples. The oldest keeps its first clicks."""
    places = np.flatnonzero(clicks)
    starts = np.flatnonzero(run_starts(owners[places]))
    lengths = np.diff(starts, append=len(places))
    newest_first = np.argsort(ends[owners[places[starts]]], kind="stable")[::-1]
    examples = lengths[newest_first] - 1
    room = np.empty_like(lengths)
    room[newest_first] = math.floor(fraction * int(examples.sum())) - (examples.cumsum() - examples)
    last_kept = np.where(room > 0, starts + room, -1)
    newest = np.zeros_like(clicks)
    newest[places[np.arange(len(places)) <= np.repeat(last_kept, lengths)]] = True
    return newest
