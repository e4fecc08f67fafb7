"""Finding which column of a log plays which part."""

import re
from collections.abc import Sequence

from tfrec_core.errors import TfrecError

USUAL_NAMES = {
    "session": ("session_id", "session", "session_key", "user_session", "visit_id"),
    "item": ("item_id", "item", "product_id", "product", "sku", "track_id", "article_id"),
    "time": (
        "timestamp",
        "timestamp_ms",
        "time",
        "ts",
        "datetime",
        "date",
        "event_time",
        "event_date",
        "created_at",
    ),
    "position": ("position", "timeframe"),
}
REQUIRED = ("session", "item")


def find_columns(names: Sequence[str], chosen: dict[str, str | None]) -> dict[str, str]:
    """Map each part (a key of `USUAL_NAMES`) to its column. A `chosen` name beats a usual one."""
    found = {}
    for part, usual in USUAL_NAMES.items():
        choice = chosen.get(part)
        wanted = {_plain(name) for name in ([choice] if choice else usual)}
        matches = [choice] if choice in names else [n for n in names if _plain(n) in wanted]
        option = f"--{part}-column ({part}_column= in Python)"
        if len(matches) > 1:
            raise TfrecError(
                f"Each of {_listed(matches)} could be the {part} column. Choose one with {option}."
            )
        if matches:
            found[part] = str(matches[0])
        elif choice or part in REQUIRED:
            raise TfrecError(
                f"There is no {part} column named {choice or usual[0]!r}; the columns are "
                f"{_listed(names)}. Name the right one with {option}. In a CSV file, the names "
                "must be on the first line, and every line must have as many fields."
            )
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _listed(names: Sequence[str | None]) -> str:
    return ", ".join(repr(name) for name in names[:20])
