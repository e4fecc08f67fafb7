"""Records within records, as in JSON Lines: each field is a column, and each event a row."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from tfrec_core.errors import TfrecError
from tfrec_core.reading.columns import MissingColumnError
from tfrec_core.reading.files import MAX_LINE

MAX_DEPTH = 32
TOO_DEEP = f"It nests more than {MAX_DEPTH} deep, which is the limit. Flatten it."

Choose = Callable[[list[str]], Mapping[str, str]]
"""Given the names of a table's columns, maps each part that is wanted to one of them."""


class Field(NamedTuple):
    """A value in a row. Its SQL goes by numbers, so that no text of the user's enters a query."""

    name: str
    sql: str
    type: str
    within: str | None  # the SQL of the list that holds one of these for each event


def open_json(db: duckdb.DuckDBPyConnection, path: Path) -> duckdb.DuckDBPyRelation:
    """The records, with every value as the text that was written."""
    options: dict[str, Any] = {"maximum_object_size": MAX_LINE, "hive_partitioning": False}
    literal = glob.escape(str(path))
    sampled = db.read_json(
        literal,
        maximum_depth=MAX_DEPTH + 2,
        field_appearance_threshold=0.0,
        map_inference_threshold=-1,
        **options,
    )
    types = [str(_as_text(each)) for each in sampled.types]
    return db.read_json(literal, columns=dict(zip(sampled.columns, types, strict=True)), **options)


def list_fields(rows: duckdb.DuckDBPyRelation, names: Sequence[str]) -> list[Field]:
    """Every value that could be read, under a name such as `events.aid`."""
    return [
        field
        for number, (name, kind) in enumerate(zip(names, rows.types, strict=True), start=1)
        if name
        for field in _fields(name, f"#{number}", kind, None, depth=1)
    ]


def choose_fields(fields: Sequence[Field], choose: Choose) -> dict[str, Field]:
    """The field for each part. Only the list that holds the items counts, as others repeat them."""
    missing = None
    outside_first = sorted((field.within for field in fields), key=bool)
    for within in dict.fromkeys(outside_first or [None]):
        offered = [field for field in fields if field.within in (None, within)]
        by_name = {field.name: field for field in offered}
        try:
            chosen = choose([field.name for field in offered])
        except MissingColumnError as error:
            missing = missing if missing and missing.part != "item" else error
        else:
            if by_name[chosen["item"]].within == within:
                return {part: by_name[name] for part, name in chosen.items()}
    assert missing is not None
    raise missing


def select_fields(
    rows: duckdb.DuckDBPyRelation, fields: dict[str, Field]
) -> duckdb.DuckDBPyRelation:
    """These fields, under these names. A record gives a row for each event in its list."""
    if events := fields["item"].within:  # An empty list gives a row too, to be dropped and counted.
        each = f"unnest(if(len({events}) > 0, {events}, [NULL]))"
        rows = rows.select(f"{each} AS element, *").select("* EXCLUDE element, element")
    return rows.select(", ".join(f'{field.sql} AS "{name}"' for name, field in fields.items()))


def _fields(
    name: str, sql: str, kind: DuckDBPyType, within: str | None, depth: int
) -> Iterator[Field]:
    if depth > MAX_DEPTH:
        raise TfrecError(TOO_DEEP)
    if kind.id == "struct":
        for number, (key, child) in enumerate(_children(kind), start=1):
            inner = f"struct_extract_at({sql}, {number})"
            yield from _fields(f"{name}.{key}", inner, child, within, depth + 1)
    elif kind.id == "list":
        [(_, child)] = _children(kind)
        fields = list(_fields(name, "element", child, sql, depth + 1))
        yield from [] if within else fields  # A list within the events is not read.
    else:
        yield Field(name, sql, str(kind), within)


def _as_text(kind: DuckDBPyType) -> DuckDBPyType:
    if kind.id == "struct":
        return duckdb.struct_type({key: _as_text(child) for key, child in _children(kind)})
    if kind.id == "list":
        return duckdb.list_type(_as_text(_children(kind)[0][1]))
    return duckdb.string_type()


def _children(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(key, child) for key, child in kind.children if isinstance(child, DuckDBPyType)]
