"""Reading a list of item ids, such as a shop's stock."""

from pathlib import Path

from tfrec_core.columns import find_column, is_usual_name
from tfrec_core.errors import TfrecError
from tfrec_core.sources import database_for, open_file, open_source

TABLES = (".csv", ".tsv", ".parquet", ".pq")


def read_ids(path: Path, item_column: str | None = None) -> list[str]:
    """The different ids in a table's item column or, in any other file, on its lines."""
    is_table = path.suffix.lower() in TABLES or item_column
    ids = _of_table(path, item_column) if is_table else _of_lines(path)
    if not any(ids):
        raise TfrecError(f"{path} has no ids. Write one on each line.")
    return list(dict.fromkeys(filter(None, ids)))


def _of_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError as error:
        raise TfrecError(f"{path} is not UTF-8 text. Save it as that, or as a CSV file.") from error


def _of_table(path: Path, item_column: str | None) -> list[str]:
    with database_for(path) as db:
        _, names = open_file(db, path)
        is_lone = len(names) == 1 and not item_column
        item = names[0] if is_lone else str(find_column("item", names, item_column))
        rows, _ = open_source(db, path, lambda _: {"item": item})
        # A lone column may have no header, and then its first id has been read as one.
        first = [item] if is_lone and not is_usual_name("item", item) else []
        return first + [item for (item,) in rows.fetchall()]
