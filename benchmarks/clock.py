"""Timing, with the standard library alone, so that RecBole's environment can use it too."""

import statistics
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

REQUESTS = 2000


class Laps:
    """A stopwatch that starts when it is made."""

    def __init__(self) -> None:
        self._start = time.perf_counter()

    def next(self) -> float:
        """The seconds since the last call."""
        start, self._start = self._start, time.perf_counter()
        return self._start - start


def seconds(function: Callable[..., object], *arguments: Any) -> float:
    laps = Laps()
    function(*arguments)
    return laps.next()


def median_milliseconds(function: Callable[[Any], object], requests: Iterable[Any]) -> float:
    """The usual time of one call, over the first of `requests`."""
    return 1000 * statistics.median(seconds(function, each) for each in islice(requests, REQUESTS))
