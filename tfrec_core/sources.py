"""Opening a CSV file, a Parquet file or a DataFrame as rows of text in DuckDB."""

import csv
import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from tfrec_core.errors import TfrecError
from tfrec_core.movielens import fetch_ratings, is_movielens

Source = str | os.PathLike[str] | pd.DataFrame

_RATINGS = ["user_id", "item_id", "rating", "timestamp"]
# MovieLens files have no header, so each is known by its first line: (pattern, separator, names).
# A column without a name is never read, which matters for titles that are not in UTF-8.
HEADERLESS = [
    (r"\d+::\d+::[\d.]+::\d+", "::", _RATINGS),  # ratings.dat
    (r"\d+\t\d+\t[1-5]\t\d{9,10}", "\t", _RATINGS),  # u.data
    (r"\d+::[^:].*::[^:]+", "::", ["item_id", "", "genres"]),  # movies.dat
    (  # u.item
        r"\d+(\|[^|]*){4}(\|[01]){19}",
        "|",
        ["item_id", "", "", "", "", *(f"genre {number}" for number in range(19))],
    ),
]

# One missing value turns a pandas column of whole numbers into floats, so 7.0 there means 7.
_FLOAT_TEXT = "regexp_replace({}::VARCHAR, '[.]0$', '')"
_TEXT_OF_TYPE = {"FLOAT": _FLOAT_TEXT, "DOUBLE": _FLOAT_TEXT, "BLOB": "decode({})"}


@contextmanager
def database_for(source: Source) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database to read `source` into. Whatever goes wrong is told with the source's name."""
    name = "The DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield db
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:400]
        raise TfrecError(
            f"{name} cannot be read: {cause.rstrip('.')}. A CSV file must be UTF-8, with one kind "
            "of line end, and as many fields on each line as there are names on the first."
        ) from error
    except TfrecError as error:
        raise TfrecError(f"{name}: {error}") from None


def open_source(
    db: duckdb.DuckDBPyConnection,
    source: Source,
    choose: Callable[[list[str]], Mapping[str, str]],
) -> tuple[duckdb.DuckDBPyRelation, dict[str, str]]:
    """The rows, with a text column named after each part; and each part's own name in `source`.

    Args:
        choose: given the names of the columns, maps each part that is wanted to one of them.
    """
    if not isinstance(source, pd.DataFrame) and is_movielens(Path(source)):
        source = fetch_ratings(Path(source).name)
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name and name not in source]
        frame = source.reset_index(levels).rename(columns=str)
        columns = choose(list(frame.columns))
        names = list(columns.values())
        rows = db.from_df(frame[names])  # DuckDB refuses some of pandas' types, even if unused.
    else:
        rows, names = open_file(db, Path(source).expanduser().absolute())
        columns = choose([name for name in names if name])

    fields = []
    for part, name in columns.items():
        place = names.index(name)  # By number, so that no text of the user's enters a query.
        as_text = _TEXT_OF_TYPE.get(str(rows.types[place]), "{}::VARCHAR")
        fields.append(f'{as_text.format(f"#{place + 1}")} AS "{part}"')
    return rows.select(", ".join(fields)), dict(columns)


def open_file(
    db: duckdb.DuckDBPyConnection, path: Path
) -> tuple[duckdb.DuckDBPyRelation, list[str]]:
    """The rows of a file, and the name of each column, which may be empty."""
    if not path.is_file():
        problem = "This is a folder" if path.is_dir() else "There is no such file"
        raise TfrecError(f"{problem}. Give the path of one CSV or Parquet file.")
    literal = glob.escape(str(path))
    if path.suffix.lower() in (".parquet", ".pq"):
        rows = db.read_parquet(literal)
        return rows, rows.columns

    # The first line alone decides the layout. DuckDB's own guesses skip rows that do not fit later
    # ones, take # for a comment, and make columns of key=value folder names.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        separator, names, has_header = _layout(file.readline(csv.field_size_limit()))
    quote = '"' if has_header else ""
    rows = db.read_csv(
        literal,
        auto_detect=False,
        header=has_header,
        sep=separator,
        quotechar=quote,
        escapechar=quote,
        columns={f"field {number + 1}": "VARCHAR" for number in range(len(names))},
        hive_partitioning=False,
    )
    return rows.select("trim(COLUMNS(*))"), names


def _layout(first_line: str) -> tuple[str, list[str], bool]:
    """The separator, the names of the columns, and whether the first line holds those names."""
    for pattern, separator, names in HEADERLESS:
        if re.fullmatch(pattern, first_line.strip()):
            return separator, names, False
    separator = max(",;\t|", key=first_line.count)
    names = [name.strip() for name in next(csv.reader([first_line], delimiter=separator))]
    if not names:
        raise TfrecError("The first line is empty. It must hold the names of the columns.")
    return separator, names, True
