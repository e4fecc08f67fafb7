"""What a log holds, and what training would make of it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tfrec_core.errors import TfrecError
from tfrec_core.histories import MIN_RATING, sessions_or_users
from tfrec_core.reading import ReadOptions, Source
from tfrec_core.reading.columns import Chosen, find_columns, is_usual_name, likely_task
from tfrec_core.reading.events import DROPPED, Events
from tfrec_core.reading.log import log_of
from tfrec_core.reading.sources import reader_of
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import drop_rare_items, split
from tfrec_core.vocabulary import HEAD_SHARE, head_size_of

TOP_ITEMS = 5
_UNDERSTOOD = ("files", "skipped_sheets", "columns", "session_gap", "title_lines")


def inspect_log(
    source: Source,
    task: str | None,
    options: ReadOptions,
    min_rating: float = MIN_RATING,
    min_item_clicks: int = 1,
) -> dict[str, Any]:
    """What `tfrec inspect --json` prints. `docs/data.md` describes it."""
    with reader_of(source, options) as reader:
        events = Events(reader, task or _fitting_task, with_both_owners=True)
        events.load()
        totals, event_types = _totals(events), events.event_types()
        log = log_of(events)
    if log.report["session_gap"]:
        totals["sessions"] = len(log.keys)

    kept = as_read = sessions_or_users(log, min_rating)
    problem = None
    try:
        kept = drop_rare_items(as_read, min_item_clicks)
        split(kept, 2)
    except TfrecError as error:
        problem = str(error)
    counts = kept.counts()
    dropped = {why: log.report.get(why, 0) for why in (*DROPPED, "clicks_of_huge_sessions")}
    dropped |= {
        name: counts.pop(name) for name in ("repeated_rows", "low_ratings") if name in counts
    }
    return {
        **totals,
        "task": log.task,
        **{name: log.report[name] for name in _UNDERSTOOD},
        "event_types": event_types,
        "dropped": dropped | {"rare_item_events_dropped": len(as_read.codes) - len(kept.codes)},
        "training": counts | {"longest": int(kept.lengths.max()), "problem": problem},
        "tail": _tail(kept),
    }


def _fitting_task(names: Sequence[str], chosen: Chosen) -> str:
    """Sessions, as for `fit`'s default model, unless the log has ratings or cannot give them."""
    if not (chosen.get("rating") or any(is_usual_name("rating", name) for name in names)):
        with suppress(TfrecError):
            find_columns(names, chosen, "sessions")
            return "sessions"
    return likely_task(names, chosen)


def _totals(events: Events) -> dict[str, Any]:
    """Of every row, before any is dropped."""
    moment = "replace(make_timestamp({}(time))::TEXT, ' ', 'T') || 'Z'"
    wanted = {
        "sessions": ("session", "count(DISTINCT session)"),
        "users": ("user", 'count(DISTINCT "user")'),
        "items": ("item", "count(DISTINCT item) FILTER (trim(item) != '')"),
        "start": ("time", moment.format("min")),
        "end": ("time", moment.format("max")),
    }
    fields = [sql if part in events.columns else "NULL" for part, sql in wanted.values()]
    [values] = events.db.sql(f"SELECT {', '.join(fields)} FROM events WHERE fate != 2").fetchall()
    return {"events": events.rows, **dict(zip(wanted, values, strict=True))}


def _tail(log: Sessions) -> dict[str, Any]:
    by_clicks = np.argsort(-log.item_clicks, kind="stable")[: np.count_nonzero(log.item_clicks)]
    clicks = log.item_clicks[by_clicks]
    head_size = head_size_of(len(clicks), HEAD_SHARE)
    return {
        "head_items": head_size,
        "tail_items": len(clicks) - head_size,
        "tail_share_of_events": float(clicks[head_size:].sum() / clicks.sum()),
        "items_seen_once": int(np.sum(clicks == 1)),
        "most_popular": [
            {"item_id": log.ids[item], "events": int(log.item_clicks[item])}
            for item in by_clicks[:TOP_ITEMS]
        ],
    }
