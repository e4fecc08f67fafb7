"""Finding which column of a log plays which part."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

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
        "event_timestamp",
        "event_date",
        "created_at",
    ),
    "position": ("position", "timeframe"),
    "event": ("event_type", "event", "event_name"),
    "quantity": ("quantity", "qty"),
    "title": ("title", "name", "item_name", "product_name", "product_title", "movie_title"),
}
DEVICE_NAMES = ("user_pseudo_id", "anonymous_id")
"""Analytics give these to every visitor, signed in or not, so sessions are cut from them."""
RARER_NAMES = {
    "session": ("invoice_no", "invoice", "invoice_id", "order_id", "basket_id"),
    "user": ("client_id", "member_id", *DEVICE_NAMES),
    "item": (
        "movie_id",
        "stock_code",
        "aid",
        "song_id",
        "video_id",
        "asin",
        "lineitem_sku",
        "items",
    ),
    "time": ("invoice_date", "order_date"),
    "event": ("type", "action", "behavior_type", "interaction_type"),
    "quantity": ("lineitem_quantity",),
    "title": ("description",),
}
"""These count only in a table that has none of the usual names."""
_SHARED_PARTS = ("item", "time", "position", "event", "quantity")
PARTS = {
    "sessions": ("session", "user", *_SHARED_PARTS),
    "users": ("user", "rating", *_SHARED_PARTS),
}
_NEAR_THE_ITEM = ("position", "event", "quantity")
ID_PARTS = ("session", "user", "item")
Chosen = Mapping[str, str | None]

# Missing one of these columns would silently spoil a model, so a likely name prompts a question:
# many exports put the newest row first, and without ratings a dislike counts as a like.
_LIKELY_WORDS = {
    "time": {"time", "timestamp", "datetime", "date", "ts", "at"},
    "rating": {"rating", "ratings", "score", "stars", "overall", "like", "liked"},
}
_OTHERWISE = {"time": "the rows are oldest first", "rating": "every row shows a liking"}
_WITHOUT = {
    "session": " Users' rows are cut into sessions if there is a user and a time column. For their "
    "whole histories, give --task users, which is the default of --model vae.",
    "user": " Anonymous sessions need --task sessions. A table from read_interactions has users "
    'only if it was read with task="users".',
}


class MissingColumnError(TfrecError):
    """A table has no column for a `part`. That is no fault in one sheet of several."""

    def __init__(self, part: str, names: Sequence[str], choice: str | None = None) -> None:
        has_header = _matching(list(known_names([])), names)
        super().__init__(
            f"There is no {part} column named {choice or USUAL_NAMES[part][0]!r}; the columns are "
            f"{listed(names)}. Name the right one with {option(part)}."
            + ("" if has_header else " A CSV file needs a line of names above its rows.")
            + _WITHOUT.get(part, "")
        )
        self.part = part


def find_columns(names: Sequence[str], chosen: Chosen, task: str) -> dict[str, str]:
    """Map each part that the task uses to its column.

    A `chosen` name beats a usual one, and choosing `""` says that there is no such column.
    """
    for part, name in chosen.items():
        if name and part not in PARTS[task]:
            raise TfrecError(
                f"A log of {task} has no use for {option(part)}. Leave it out, or change --task."
            )
    found = _match_parts(names, chosen, task)
    for part in ("item", "user") if task == "users" else ("item",):
        if part not in found:
            raise MissingColumnError(part, names)
    if len(set(found.values())) < len(found):
        raise TfrecError(f"One column cannot play two parts: {found}. Name a column for each.")
    must_cut = task == "sessions" and "session" not in found
    if must_cut and "user" not in found:
        raise MissingColumnError("session", names)
    _ask_about_unused(names, chosen, found, task)
    if must_cut and "time" not in found:
        raise MissingColumnError("session", names)
    return found


def other_owner(names: Sequence[str], chosen: Chosen, found: Mapping[str, str]) -> dict[str, str]:
    """The user column of a log of sessions, or the reverse, if it is clear. It is only counted."""
    part, name = "user" if "session" in found else "session", None
    with suppress(TfrecError):
        if part == "user":
            name = find_column(part, names, chosen.get(part))
        else:
            name = _session_column(names, chosen)
    return {part: name} if name and name not in found.values() else {}


def find_column(part: str, names: Sequence[str], choice: str | None) -> str | None:
    """The column that plays `part`, if there is one."""
    if choice == "" or (choice in names and names.count(choice) == 1):
        return choice or None
    matches = _matching([choice] if choice else USUAL_NAMES[part], names)
    if not matches and choice:
        raise MissingColumnError(part, names, choice)
    matches = matches or _matching(RARER_NAMES.get(part, ()), names)
    if len(matches) > 1:
        fix = "Rename one." if len(set(matches)) == 1 else f"Choose one with {option(part)}."
        raise TfrecError(f"Each of {listed(matches)} could be the {part} column. {fix}")
    return matches[0] if matches else None


def likely_task(names: Sequence[str], chosen: Chosen) -> str:
    """Sessions, if the columns name them."""
    if chosen.get("rating") or (chosen.get("user") and not chosen.get("session")):
        return "users"
    if chosen.get("session") or _matching(USUAL_NAMES["session"], names):
        return "sessions"
    return "users" if any(is_usual_name("user", name) for name in names) else "sessions"


def is_usual_name(part: str, name: str) -> bool:
    """Whether a column of this name would be found without being chosen."""
    return bool(_matching([*USUAL_NAMES[part], *RARER_NAMES.get(part, ())], [name]))


def known_names(chosen: Iterable[str | None]) -> set[str]:
    """The plain form of every name that marks a line as the header."""
    usual = [name for names in (*USUAL_NAMES.values(), *RARER_NAMES.values()) for name in names]
    return {plain(name) for name in (*usual, *chosen) if name}


def plain(name: str) -> str:
    """A name without its case, its spacing, or a RecBole type such as `:token`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name).casefold()


def option(part: str) -> str:
    return f"--{part}-column ({part}_column= in Python)"


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:20])


def _match_parts(names: Sequence[str], chosen: Chosen, task: str) -> dict[str, str]:
    """The column of each part that has one. Users stand in only where there are no sessions."""
    found: dict[str, str | None] = {}
    if task == "sessions":
        found["session"] = _session_column(names, chosen)
        if found["session"]:
            found["user"] = None
        elif chosen.get("user") is None:
            chosen = {**chosen, "user": next(iter(_matching(DEVICE_NAMES, names)), None)}
    found["item"] = find_column("item", names, chosen.get("item"))
    # A field such as device.type says nothing of the event, unlike one beside the item.
    parent = (found["item"] or "").rpartition(".")[0]
    near = [name for name in names if name.rpartition(".")[0] in ("", parent)]
    for part in PARTS[task]:
        if part not in found:
            among = near if part in _NEAR_THE_ITEM and not chosen.get(part) else names
            found[part] = find_column(part, among, chosen.get(part))
    return {part: name for part in PARTS[task] if (name := found[part])}


def _session_column(names: Sequence[str], chosen: Chosen) -> str | None:
    """An order stands for a session only in a log of orders: among clicks, most rows have none."""
    choice = chosen.get("session")
    if choice is None and not _matching(USUAL_NAMES["session"], names):
        has_users = any(is_usual_name("user", name) for name in names)
        if chosen.get("user") or (has_users and _matching(USUAL_NAMES["event"], names)):
            return None
    return find_column("session", names, choice)


def _ask_about_unused(
    names: Sequence[str], chosen: Chosen, found: Mapping[str, str], task: str
) -> None:
    unused = [name for name in names if name not in found.values()]
    if task == "users" and "rating" not in found and chosen.get("rating") is None:
        _ask_about("rating", unused)
    order_matters = task == "sessions" or "rating" in found  # The latest rating is what counts.
    if order_matters and not {"time", "position"} & set(found) and chosen.get("time") is None:
        _ask_about("time", unused)


def _ask_about(part: str, names: Sequence[str]) -> None:
    for name in names:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        if _LIKELY_WORDS[part].intersection(words):
            raise TfrecError(
                f"{name!r} may hold each row's {part}. If it does, name it with "
                f'{option(part)}. If {_OTHERWISE[part]}, give "" instead.'
            )


def _matching(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """A nested field, such as `properties.sku`, also goes by its last name."""
    plain_names = set(map(plain, wanted))
    whole = [name for name in names if plain(name) in plain_names]
    return whole or [name for name in names if plain(name.rpartition(".")[2]) in plain_names]
