"""The session protocol's filter and split."""

import numpy as np

from tfrec_core.errors import TfrecError
from tfrec_core.sessions import Sessions

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 50_000
"""Enough to measure recall to about 0.2 points. More would only make the training data staler."""
MIN_EXAMPLES = 20


def drop_rare_items(sessions: Sessions, min_clicks: int) -> Sessions:
    """Only the clicks on items that have at least `min_clicks`."""
    kept = sessions.select(sessions.item_clicks[sessions.codes] >= min_clicks)
    if len(kept.targets) < MIN_EXAMPLES <= len(sessions.targets):
        raise TfrecError(
            f"Dropping items with fewer than {min_clicks} clicks leaves {len(kept.targets)} of "
            f"{len(sessions.targets):,} examples. Lower --min-item-clicks."
        )
    return kept


def period_starts(sessions: Sessions, periods: int) -> list[int]:
    """The moments at which the newest `periods` periods begin, oldest first.

    Each period holds a tenth of the examples, or `MAX_HELD_OUT` if that is less.
    """
    moments = np.sort(sessions.moment[sessions.targets])
    if len(moments) < MIN_EXAMPLES:
        raise TfrecError(
            f"Only {len(moments)} clicks follow another click of their session, and training "
            f"needs {MIN_EXAMPLES}. Use a longer log, and check that the session column gives "
            "all the clicks of a visit the same id."
        )
    size = min(int(HELD_OUT_SHARE * len(moments)), MAX_HELD_OUT)
    return [int(moments[-size * remaining]) for remaining in range(periods, 0, -1)]
