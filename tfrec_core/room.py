"""Refusing a job that cannot fit in memory, before it starts."""

import duckdb

from tfrec_core.errors import TfrecError

PROGRAM_BYTES = 1.5e9
"""TensorFlow, its compiler and a log of a few million clicks."""
BYTES_PER_ID = 600
"""An item's id, in the log, the vocabularies, their hash tables and the files that are written."""
TABLE_COPIES = 6
"""A table that is trained by rows, its average, the best epoch's, and the next model's."""


def spare_bytes() -> int:
    """80% of the machine's memory. DuckDB works that out, and knows of a container's limit."""
    with duckdb.connect() as db:
        query = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        [(spare,)] = db.sql(query).fetchall()
    return int(spare)


def require_bytes(needed: float, purpose: str, advice: str) -> None:
    """Raise unless the machine can spare this many."""
    if needed > (spare := spare_bytes()):
        raise TfrecError(
            f"{purpose} needs {needed / 1e9:,.1f} GB of memory, and this machine can spare "
            f"{spare / 1e9:,.1f} GB. {advice}"
        )


def require_catalogue(items: int, floats_each: float, settings: str) -> None:
    """Raise unless training fits, if it holds this many floats for each item."""
    require_bytes(
        PROGRAM_BYTES + items * (BYTES_PER_ID + 4 * floats_each),
        f"Training on {items:,} items",
        f"Lower {settings} with --set, or drop rare items with --min-item-clicks.",
    )
