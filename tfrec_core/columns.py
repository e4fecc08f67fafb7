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
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "ts", "at"}


def find_columns(names: Sequence[str], chosen: dict[str, str | None]) -> dict[str, str]:
    """Map each part (a key of `USUAL_NAMES`) to its column.

    A `chosen` name beats a usual one, and choosing `""` says that there is no such column.
    """
    matches = {part: _find(part, names, chosen.get(part)) for part in USUAL_NAMES}
    found = {part: name for part, name in matches.items() if name is not None}
    if len(set(found.values())) < len(found):
        raise TfrecError(f"One column cannot play two parts: {found}. Name a column for each.")
    if len(found) == len(REQUIRED) and chosen.get("time") is None:
        # Row order would stand in for time, and many exports put the newest row first.
        for name in names:
            words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
            if _TIME_WORDS.intersection(words) and name not in found.values():
                raise TfrecError(
                    f"{name!r} may hold each click's time. If it does, name it with "
                    f'{_option("time")}. If the rows are oldest first, give "" instead.'
                )
    return found


def _find(part: str, names: Sequence[str], choice: str | None) -> str | None:
    if choice == "" and part not in REQUIRED:
        return None
    if choice in names:
        return choice
    wanted = {_plain(name) for name in ([choice] if choice else USUAL_NAMES[part])}
    matches = [name for name in names if _plain(name) in wanted]
    if len(matches) > 1:
        raise TfrecError(
            f"Each of {_listed(matches)} could be the {part} column. "
            f"Choose one with {_option(part)}."
        )
    if not matches and (choice or part in REQUIRED):
        raise TfrecError(
            f"There is no {part} column named {choice or USUAL_NAMES[part][0]!r}; the columns are "
            f"{_listed(names)}. Name the right one with {_option(part)}. A CSV file needs the "
            "names on its first line."
        )
    return matches[0] if matches else None


def _option(part: str) -> str:
    return f"--{part}-column ({part}_column= in Python)"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name) for name in names[:20])
