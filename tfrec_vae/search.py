"""Choosing one setting, in few attempts."""

from collections.abc import Callable, Sequence


def middle(candidates: Sequence[float]) -> float:
    """The candidate that a search starts from."""
    return candidates[len(candidates) // 2]


def climb(candidates: Sequence[float], score: Callable[[float], float]) -> float:
    """Step from the middle candidate towards better scores, until they stop improving.

    >>> climb([1, 2, 4, 8, 16], lambda value: -abs(value - 7))
    8
    """
    start = best = len(candidates) // 2
    best_score = score(candidates[best])
    for step in (-1, 1):
        while 0 <= best + step < len(candidates):
            if (next_score := score(candidates[best + step])) <= best_score:
                break
            best, best_score = best + step, next_score
        if best != start:
            break
    return candidates[best]
