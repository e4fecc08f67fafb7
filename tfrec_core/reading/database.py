"""A DuckDB database for one job, and what its errors mean to a user."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from tfrec_core.reading import files
from tfrec_core.reading.nested import TOO_DEEP
from tfrec_core.room import spare_bytes

BYTES_PER_THREAD = 400_000_000
_SETUP = """
SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET streaming_buffer_size = '64MB';
-- Looking for a space, or for text that is not ASCII, is quicker than trimming everything.
CREATE MACRO trimmed(text) AS
    if(contains(text, ' ') OR strlen(text) > length(text), trim(text), text);
"""
_CAUSES = {
    r"tfrec: (.*)": r"\1",
    r"Maximum line size|maximum_object_size|Parallel CSV Reader": files.LONG_LINE,
    r"Out of Memory": "It does not fit in this machine's memory and temporary folder. Give a "
    "part of it, or set TMPDIR to a larger disk.",
    r"maximum recursion depth": TOO_DEEP,
    r"Malformed JSON.*?(line|value) (\d+): (.*?)\.": r"It is not JSON near record \2 (\3). Write "
    "one whole record on each line.",
    r"Line: (\d+)(?s:.*)Invalid unicode": rf"See line \1. {files.NOT_UNICODE}",
    r"Line: (\d+)(?s:.*)Expected Number of Columns: (\d+) Found: (\d+)": r"Line \1 does not have "
    r"the \2 fields of the header. Remove it, or put quotes around a field with a separator in it.",
    r"Line: (\d+)(?s:.*)unterminated quote": r"Line \1 has a quote that does not end its field. "
    'Close it, and write a quote within a field as "".',
}


@contextmanager
def database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database, and a folder for what does not fit in memory."""
    with tempfile.TemporaryDirectory(prefix="tfrec-") as scratch:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=config) as db:
            db.execute(_SETUP)
            try:
                yield db, Path(scratch)
            except RuntimeError as error:  # how DuckDB passes on Ctrl-C
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from error
                raise


def spill_early(db: duckdb.DuckDBPyConnection) -> None:
    """Keep what does not fit in a little memory on disk. By default, DuckDB takes most of it."""
    [(threads,)] = db.sql("SELECT current_setting('threads')").fetchall()
    db.execute(f"SET memory_limit = '{min(BYTES_PER_THREAD * max(threads, 2), spare_bytes())}B'")


def stop_spilling(db: duckdb.DuckDBPyConnection) -> None:
    """Call it before changing a whole column, which DuckDB can do only in memory."""
    db.execute(f"SET memory_limit = '{spare_bytes()}B'")


def cause_of(error: str) -> str:
    """The cause and the fix, for an error in reading."""
    for pattern, message in _CAUSES.items():
        if match := re.search(pattern, error):
            return match.expand(message)
    said = " ".join(re.split(r"Possible|Try |LINE \d", error)[0].split())[:400].rstrip(".")
    return f"It cannot be read ({said}). Check that the file is whole, and what its name says."
