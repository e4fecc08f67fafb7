"""Reading files about items: a list of ids, such as a shop's stock, or their titles."""

import json
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tfrec_core.errors import TfrecError
from tfrec_core.reading import files
from tfrec_core.reading.columns import MissingColumnError, find_column, is_usual_name
from tfrec_core.reading.options import ReadOptions
from tfrec_core.reading.sheets import WORKBOOKS
from tfrec_core.reading.sources import JSON, PARQUET, Source, Table, reader_of

TABLES = (".csv", ".tsv", *PARQUET, *JSON, *WORKBOOKS)
MAX_TITLE_LENGTH = 500
_MOST_COLUMNS = 200
"""A JSON object with more keys is no table's record, even if one of them is `name`."""


def read_ids(path: Path, item_column: str | None = None) -> list[str]:
    """The different ids in a table's item column or, in any other file, on its lines."""
    ids: list[str] = []

    def choose(names: list[str]) -> dict[str, str]:
        if len(names) != 1 or item_column:
            return {"item": required_column("item", names, item_column)}
        if files.kind_of(path) not in (*PARQUET, *JSON) and not is_usual_name("item", names[0]):
            ids.append(names[0])  # A lone column may have no header, so that was its first id.
        return {"item": names[0]}

    with reader_of(path, ReadOptions(item_column=item_column)) as reader:
        if files.kind_of(path) in TABLES or item_column:
            reader.each_table(choose, lambda table: ids.extend(i for (i,) in table.rows.fetchall()))
        else:
            ids.extend(line.strip() for line in files.lines_of(path, files.encoding_of(path)))
        if not any(ids):
            raise TfrecError("It has no ids. Write one on each line.")
    return list(dict.fromkeys(filter(None, ids)))


def read_titles(
    source: Source,
    item_column: str | None = None,
    title_column: str | None = None,
    encoding: str | None = None,
) -> dict[str, str]:
    """Each item's title. Of several, as in a log of orders, the most frequent stands.

    >>> import pandas as pd
    >>> read_titles(pd.DataFrame({"id": ["007"], "name": ["Teapot"]}))
    {'007': 'Teapot'}
    """
    titles: dict[str, str] = {}

    def choose(names: list[str]) -> dict[str, str]:
        title = required_column("title", names, title_column)
        return {"item": catalogue_column(names, item_column), "title": title}

    def use(table: Table) -> None:
        rows = table.rows.select(f"item, trim(title)[:{MAX_TITLE_LENGTH}] AS title")
        counted = rows.filter("item != '' AND title != ''").aggregate("item, title, count(*) AS n")
        titles.update(counted.aggregate("item, first(title ORDER BY n DESC, title)").fetchall())

    with reader_of(source, ReadOptions(item_column=item_column, encoding=encoding)) as reader:
        if not title_column and (by_id := _titles_by_id(source, encoding)):
            return by_id
        reader.each_table(choose, use)
    return titles


def catalogue_column(names: list[str], log_column: str | None) -> str:
    """The ids of a table of items: under the log's name for them, a usual name, or `id`."""
    bare = [name for name in names if name.casefold() == "id"]
    if log_column not in names and bare and not any(is_usual_name("item", n) for n in names):
        return bare[0]
    return required_column("item", names, log_column if log_column in names else None)


def required_column(part: str, names: list[str], choice: str | None) -> str:
    if name := find_column(part, names, choice):
        return name
    raise MissingColumnError(part, names)


def _titles_by_id(source: Source, encoding: str | None) -> dict[str, str]:
    """Those of a file that is one JSON object from id to title, as a run's `titles.json` is.

    As a table, it would have a column for each item.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if not (path and path.is_file() and files.kind_of(path) == ".json"):
        return {}
    lines = files.lines_of(path, files.encoding_of(path, encoding))
    titles: dict[str, str] = {}
    with suppress(ValueError, RecursionError):  # Reading it as a table then says what is wrong.
        start = "".join(islice(lines, 2))
        if re.match(r"\s*\{(?!.*\n\{)", start):  # An array or JSON Lines may be a huge log.
            titles = json.loads(start + "".join(lines))
    is_record = len(titles) <= _MOST_COLUMNS and find_column("title", list(titles), None)
    if is_record or not all(isinstance(title, str | None) for title in titles.values()):
        return {}
    return {  # JSON can hold half of an emoji, which could not be printed.
        item: title.strip()[:MAX_TITLE_LENGTH].encode(errors="replace").decode()
        for item, title in titles.items()
        if title and title.strip()
    }
