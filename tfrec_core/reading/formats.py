"""Published files that have no header. Each is known by the shape of its first line."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    """A column without a name is never read. `select` turns the fields into the named columns."""

    pattern: str
    separator: str
    names: list[str]
    encoding: str | None = None  # if it is not UTF-8
    select: str | None = None


_RATINGS = ["user_id", "item_id", "rating", "timestamp"]
_MOVIES = ["item_id", "title", "genres"]
_CLICK = r"\d+,\d{4}-\d\d-\d\d[T ][\d:.]+Z?,\d+"
_PLAYS = """
    split_part(#1, '\t', 2) AS session_id,
    json_extract_string(regexp_extract(#1, '[{]"subjects".*'), '$.subjects[0].id') AS user_id,
    unnest(from_json(
        json_extract(regexp_extract(#1, '[{]"subjects".*'), '$.objects'),
        '[{"id": "VARCHAR", "playstart": "BIGINT"}]'
    )) AS play,
    split_part(#1, '\t', 3)::BIGINT AS began
"""
FORMATS = {
    "MovieLens ratings.dat": Format(r"\d+::\d+::[\d.]+::\d+", "::", _RATINGS),
    "MovieLens u.data": Format(r"\d+\t\d+\t[1-5]\t\d{9,10}", "\t", _RATINGS),
    "MovieLens movies.dat": Format(r"\d+::[^:].*::[^:]+", "::", _MOVIES, "latin-1"),
    "MovieLens u.item": Format(
        r"\d+(\|[^|]*){4}(\|[01]){19}",
        "|",
        ["item_id", "title", "", "", "", *(f"genre {number}" for number in range(19))],
        "latin-1",
    ),
    "YOOCHOOSE clicks": Format(_CLICK + r",\w*", ",", ["session_id", "timestamp", "item_id", ""]),
    # Its quantity is 0 where it is unknown.
    "YOOCHOOSE buys": Format(
        _CLICK + r",\d+,\d+", ",", ["session_id", "timestamp", "item_id", "", ""]
    ),
    "30Music sessions.idomaar": Format(
        r"event\.session\t\d+\t\d+\t.*",
        "\x01",  # The whole line is one field.
        [""],
        select="SELECT session_id, user_id, play.id AS item_id, began + play.playstart AS timestamp"
        f" FROM (SELECT {_PLAYS} FROM fields)",
    ),
}


def known_format(line: str) -> Format | None:
    """The format whose first line this could be."""
    return next((f for f in FORMATS.values() if re.fullmatch(f.pattern, line.strip())), None)
