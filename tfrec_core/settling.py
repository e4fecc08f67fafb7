"""Choosing a setting that was left open, on validation and in few attempts."""

from collections.abc import Callable, Sequence
from typing import Any

from tfrec_core.recommender import Recommender, Score


def settle(
    model: Recommender,
    name: str,
    candidates: tuple[float, ...],
    apply: Callable[[float], Any],
    score: Score | None,
) -> float:
    """`apply` a setting's value and return it, first choosing one if it was left open.

    The search starts from the middle candidate, which stands in if there is no `score`.
    """
    value = getattr(model.config, name)
    if value is None and score is not None:

        def attempt(candidate: float) -> float:
            apply(candidate)
            return score(f"{name}={candidate:g}")

        value = climb(candidates, attempt)
        model.config = model.config.model_copy(update={name: value})
    value = middle(candidates) if value is None else value
    apply(value)
    return float(value)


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
