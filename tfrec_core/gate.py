"""Whether a retrained model is fit to serve."""

import math
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrec_core.examples import Examples

MIN_TOLERANCE = 0.005
"""The new model may score this much less than the old, or one standard error if that is more."""
Figures = Mapping[str, float]


class Verdict(NamedTuple):
    """Why not to serve a model, if there is a reason; and the last score that raised no doubt."""

    objection: str | None
    usual_score: float


def judge(
    examples: Examples, new: Mapping[str, Figures], previous: Figures, last_run: Mapping[str, Any]
) -> Verdict:
    """Weigh what `compare` found for the new model against the `previous` one's figures.

    A boost is a choice and not a fault, so every figure is taken without one.
    """
    plain, last = new.get("unboosted", new["model"]), last_run.get("unboosted", last_run)
    score, popular, old, usual = (
        statistics.mean(figures[name] for name in examples.watched)
        for figures in (plain, new["popularity"], previous, last["validation"])
    )
    usual = last_run.get("retraining", {}).get("usual_score", usual)
    tolerance = max(MIN_TOLERANCE, math.sqrt(old * (1 - old) / len(examples)))
    result = (
        f"On {len(examples):,} new examples, the new model scores {100 * score:.2f} "
        f"({' and '.join(examples.watched)})"
    )
    if score < old - tolerance:
        return Verdict(
            f"{result} against the previous one's {100 * old:.2f}, which is worse by more than "
            f"the tolerance of {100 * tolerance:.2f}.",
            usual,
        )
    # A model that has learned a scrambled export beats the old one on more of the same.
    if score < usual / 2 and score < popular + tolerance:
        return Verdict(
            f"{result}. That is no better than the best sellers, and under half of the usual "
            f"{100 * usual:.2f}, so these events look unlike the earlier ones.",
            usual,
        )
    return Verdict(None, score)
