"""Finding which column of a log plays which part."""

import re
from collections.abc import Mapping, Sequence

from tfrec_core.errors import TfrecError

USUAL_NAMES = {
    "session": ("session_id", "session", "session_key", "user_session", "visit_id"),
    "user": ("user_id", "user", "customer_id", "customer", "visitor_id"),
    "item": ("item_id", "item", "product_id", "product", "sku", "track_id", "article_id"),
    "rating": ("rating", "user_rating", "stars"),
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
RARER_NAMES = {"item": ("movie_id", "stock_code")}
"""These count only in a log that has none of the usual names."""
PARTS = {
    "sessions": ("session", "item", "time", "position"),
    "users": ("user", "item", "rating", "time", "position"),
}
REQUIRED = ("session", "user", "item")
Chosen = Mapping[str, str | None]

# Missing one of these columns would silently spoil a model, so a likely name prompts a question:
# many exports put the newest row first, and without ratings a dislike counts as a like.
_LIKELY_WORDS = {
    "time": {"time", "timestamp", "datetime", "date", "ts", "at"},
    "rating": {"rating", "ratings", "score", "stars", "overall", "like", "liked"},
}
_OTHERWISE = {"time": "the rows are oldest first", "rating": "every row shows a liking"}
_OTHER_TASK = {
    "session": " A log of users needs --task users, which is the default of --model vae.",
    "user": " Anonymous sessions need --task sessions. A table from read_interactions has users "
    'only if it was read with task="users".',
}


def find_columns(names: Sequence[str], chosen: Chosen, task: str | None) -> dict[str, str]:
    """Map each part of the task's `PARTS` to its column. Without a task, the columns decide.

    A `chosen` name beats a usual one, and choosing `""` says that there is no such column.
    """
    task = task or _likely_task(names, chosen)
    for part, name in chosen.items():
        if name and part not in PARTS[task]:
            raise TfrecError(
                f"A log of {task} has no use for {_option(part)}. Leave it out, or change --task."
            )
    matches = {part: find_column(part, names, chosen.get(part)) for part in PARTS[task]}
    found = {part: name for part, name in matches.items() if name is not None}
    if len(set(found.values())) < len(found):
        raise TfrecError(f"One column cannot play two parts: {found}. Name a column for each.")

    unused = [name for name in names if name not in found.values()]
    if task == "users" and "rating" not in found and chosen.get("rating") is None:
        _ask_about("rating", unused)
    order_matters = task == "sessions" or "rating" in found  # The latest rating is what counts.
    if order_matters and not {"time", "position"} & set(found) and chosen.get("time") is None:
        _ask_about("time", unused)
    return found


def find_column(part: str, names: Sequence[str], choice: str | None) -> str | None:
    """The column that plays `part`, or None if a log can do without and has none."""
    if choice == "" and part not in REQUIRED:
        return None
    if choice and choice in names:
        return choice
    matches = _matching([choice] if choice else USUAL_NAMES[part], names)
    if not matches and not choice:
        matches = _matching(RARER_NAMES.get(part, ()), names)
    if len(matches) > 1:
        raise TfrecError(
            f"Each of {_listed(matches)} could be the {part} column. "
            f"Choose one with {_option(part)}."
        )
    if not matches and (choice or part in REQUIRED):
        raise TfrecError(
            f"There is no {part} column named {choice or USUAL_NAMES[part][0]!r}; the columns are "
            f"{_listed(names)}. Name the right one with {_option(part)}. A CSV file needs the "
            f"names on its first line.{_OTHER_TASK.get(part, '')}"
        )
    return matches[0] if matches else None


def is_usual_name(part: str, name: str) -> bool:
    """Whether a column of this name would be found without being chosen."""
    return bool(_matching([*USUAL_NAMES[part], *RARER_NAMES.get(part, ())], [name]))


def _likely_task(names: Sequence[str], chosen: Chosen) -> str:
    if chosen.get("user") or chosen.get("rating"):
        return "users"
    if chosen.get("session") or _matching(USUAL_NAMES["session"], names):
        return "sessions"
    return "users" if _matching(USUAL_NAMES["user"], names) else "sessions"


def _ask_about(part: str, names: Sequence[str]) -> None:
    for name in names:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        if _LIKELY_WORDS[part].intersection(words):
            raise TfrecError(
                f"{name!r} may hold each row's {part}. If it does, name it with "
                f'{_option(part)}. If {_OTHERWISE[part]}, give "" instead.'
            )


def _matching(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if _plain(name) in map(_plain, wanted)]


def _option(part: str) -> str:
    return f"--{part}-column ({part}_column= in Python)"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name) for name in names[:20])
