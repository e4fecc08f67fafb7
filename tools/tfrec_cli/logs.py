"""Reading a command's log, and saying what was read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli.display import say

if TYPE_CHECKING:
    from tfrec_core.sessions import Sessions


def read_log(
    path: Path | None, columns: tuple[str | None, ...], quiet: bool = False
) -> tuple["Sessions", dict[str, Any]]:
    """The sessions of a file, or of the synthetic shop, and a record of where they came from.

    Args:
        columns: the names given for the session, item, time and position columns.
    """
    from tfrec_core import Sessions, read_interactions, synthetic_shop

    session, item, time, position = columns
    table = read_interactions(
        synthetic_shop() if path is None else path,
        session_column=session,
        item_column=item,
        time_column=time,
        position_column=position,
    )
    sessions = Sessions.from_table(table)
    source = {
        "name": "synthetic shop" if path is None else path.name,
        "synthetic": path is None,
        "columns": table.attrs["columns"],
        "rows_without_ids": table.attrs["rows_without_ids"],
    }
    if not quiet:
        counts = sessions.counts()
        say(
            f"{source['name']}: {counts['events']:,} clicks on {counts['items']:,} items in "
            f"{counts['sessions']:,} sessions."
        )
        if short := counts["sessions_too_short"]:
            say(f"Sessions with one click, too short to learn from or to test on: {short:,}.")
        if path is not None:
            used = ", ".join(f"{part} = {name}" for part, name in table.attrs["columns"].items())
            order = "" if "timestamp" in table else " With no times, the log's order stands in."
            say(f"Columns: {used}.{order}")
        if dropped := table.attrs["rows_without_ids"]:
            say(f"Rows dropped for having no session or no item: {dropped:,}.")
    return sessions, source
