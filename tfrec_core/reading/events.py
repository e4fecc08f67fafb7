"""Loading rows of text into the table `events`, each typed, and marked if it is to be dropped.

A session or user is held as a 64-bit key: the id itself if it is a plain number, and otherwise half
of its MD5. That takes a fraction of the memory of text, and is the same in every release.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading import times
from tfrec_core.reading.columns import Chosen, find_columns, listed, option, other_owner, plain
from tfrec_core.reading.sources import ROUNDED, Reader, Table

MAX_ID_LENGTH = 4096
DROPPED = (
    "rows_without_ids",
    "repeated_headers",
    "other_event_types",
    "removals_and_returns",
    "non_positive_quantities",
    "rows_in_two_files",
)
"""Why a row is dropped. Its `fate` is a place in this, from 1; or 0 if it is kept."""
HAS_IDS = "fate NOT IN (1, 2)"

# What exports write for no value. As a customer, it is not one very busy user.
_NOTHING = r"""'', 'NA', 'N/A', 'n/a', '#N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '\N',
    '(not set)', 'undefined'"""
_THING = "(item|product|order|purchase|cart|basket|cartitem)?"
_UNDOING = (
    f"^{_THING}(remov(e|ed|al)|deleted?|return(s|ed)?|refund(s|ed)?|cancel(l?ed|lation)?){_THING}"
    "((from)?(cart|basket|bag|wishlist|playlist|favou?rites))?$"
)
_MACROS = rf"""
CREATE MACRO checked(id) AS CASE
    WHEN strlen(id) < 7 THEN id
    WHEN strlen(id) > {MAX_ID_LENGTH} THEN error('tfrec: An id is longer than {MAX_ID_LENGTH:,} '
        || 'bytes, which is the limit. Check the columns, and that each quote is closed.')
    WHEN contains(id, 'E+') AND regexp_matches(id, '^\d[.,]\d+E[+][12]\d$') THEN error(
        'tfrec: The id ' || id || '{ROUNDED}')
    ELSE id END;
CREATE MACRO key_of(id) AS CASE
    WHEN id = try_cast(id AS UBIGINT)::TEXT THEN id::UBIGINT
    WHEN trim(id) NOT IN ({_NOTHING}) THEN md5_number_lower(checked(id)) END;
CREATE MACRO plain(text) AS regexp_replace(lower(text), '[^\pL\pN]', '', 'g');
CREATE MACRO parse_number(text) AS
    if(isfinite(try_cast(text AS DOUBLE)), try_cast(text AS DOUBLE), NULL);
CREATE MACRO parse_rating(text) AS
    CASE lower(text) WHEN 'true' THEN 1 WHEN 'false' THEN 0
    ELSE parse_number(regexp_replace(text, '^([0-9]+),([0-9]{{1,2}})$', '\1.\2')) END;
-- Only a quantity's sign matters. A click has none, and is kept.
CREATE MACRO parse_quantity(text) AS CASE
    WHEN parse_number(text) IS NOT NULL THEN parse_number(text)
    WHEN coalesce(text, '') IN ({_NOTHING}) THEN 1
    WHEN regexp_matches(text, '^([-−(][0-9][0-9,.\pZ]*[)]?|[0-9][0-9,.\pZ]*-)$') THEN -1
    ELSE parse_number(regexp_replace(text, '[,.\pZ]|\pL+$', '', 'g')) END;
"""
# How to parse each column of numbers, and what to do about a value that does not parse.
_NUMBERS = {
    "position": (
        "parse_number",
        'Write each position as a number, or give --position-column "" to ignore them.',
    ),
    "rating": (
        "parse_rating",
        'Write each rating as a number, such as 4.5, or give --rating-column "" to count every '
        "row as a liking.",
    ),
    "quantity": (
        "parse_quantity",
        'Write each quantity as a number, or give --quantity-column "" to keep every row.',
    ),
}


@dataclass
class Events:
    """Fills the table, and records what it was filled from.

    Attributes:
        task_rule: the `task`, or a function that finds it from the first table's column names.
        with_names: whether to keep the text of each session's or user's id.
        with_both_owners: whether to key both the session and the user, to count them.
    """

    reader: Reader
    task_rule: str | Callable[[Sequence[str], Chosen], str]
    with_names: bool = False
    with_both_owners: bool = False
    task: str = ""
    owner: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)
    title_lines: int = 0
    rows: int = 0
    date_order: str | None = None

    @property
    def db(self) -> duckdb.DuckDBPyConnection:
        return self.reader.db

    def load(self) -> None:
        self.db.execute(_MACROS + times.PARSE_TIME)
        self.db.execute("CREATE TABLE unread_times (event BIGINT, place TEXT, text TEXT)")
        self.reader.each_table(self._choose, self._add)
        if self.db.sql("FROM unread_times LIMIT 1").fetchall():
            options = self.reader.options
            is_binding = "date_order" not in options.inherited
            self.date_order = times.settle_written(
                self.db, self.columns["time"], options.date_order, is_binding
            )
        if len(self.tables) > 1 and "time" in self.columns:
            self._drop_overlap()
        self._require_event_types()

    def dropped(self) -> dict[str, int]:
        """The number of rows that each reason drops."""
        fates = dict(self.db.sql("SELECT fate, count(*) FROM events GROUP BY fate").fetchall())
        return {reason: fates.get(fate, 0) for fate, reason in enumerate(DROPPED, start=1)}

    def event_types(self) -> dict[str, int]:
        """The number of rows of each type, most first."""
        if "event" not in self.columns:
            return {}
        query = "SELECT coalesce(event, ''), count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self.db.sql(query).fetchall())

    def _choose(self, names: list[str]) -> dict[str, str]:
        options = self.reader.options
        chosen = {
            part: None
            if name and name not in names and f"{part}_column" in options.inherited
            else name
            for part, name in options.columns.items()
        }
        rule = self.task_rule
        task = self.task or (rule if isinstance(rule, str) else rule(names, chosen))
        found = find_columns(names, chosen, task)
        self.task, self.owner = task, self.owner or ("session" if "session" in found else "user")
        return found | (other_owner(names, chosen, found) if self.with_both_owners else {})

    def _add(self, table: Table) -> None:
        if self.tables and table.columns.keys() != self.columns.keys():
            raise TfrecError(
                f"Its columns are {table.columns}, but those of {self.tables[0]} are "
                f"{self.columns}. Read only files that have the same columns."
            )
        self.columns = self.columns or table.columns
        typed = self._typed(table)
        if self.tables:
            typed.insert_into("events")
        else:
            typed.to_table("events")
        self._check_values(table)
        [(self.rows,)] = self.db.sql("SELECT count(*) FROM events").fetchall()
        self.tables.append(table.name)
        self.title_lines += table.title_lines

    def _typed(self, table: Table) -> duckdb.DuckDBPyRelation:
        parts, owner = table.columns, f'"{self.owner}"'
        fields = [f'key_of("{part}") AS "{part}"' for part in ("session", "user") if part in parts]
        fields += [f"{_NUMBERS[part][0]}({part}) AS {part}" for part in _NUMBERS if part in parts]
        optional = {
            "parse_time(time) AS time": "time" in parts,
            "event": "event" in parts,
            f"{owner} AS name": self.with_names,
            f"try_cast({owner} AS BIGINT) AS number": "position" in parts,
        }
        fields += [sql for sql, is_wanted in optional.items() if is_wanted]
        item_name = duckdb.ConstantExpression(parts["item"])
        fields += [f"{len(self.tables)}::INT AS source"] if self.reader.has_several else []
        fields += ["checked(item) AS item", f"item = {item_name} AS is_header"]
        fates = [
            f"{owner} IS NULL OR coalesce(trimmed(item), '') = ''",
            f"is_header AND {owner} = key_of({duckdb.ConstantExpression(parts[self.owner])})",
            *self._event_filters("event" in parts),
            "quantity <= 0" if "quantity" in parts else "false",
        ]
        cases = " ".join(f"WHEN {test} THEN {fate}" for fate, test in enumerate(fates, start=1))
        return table.rows.select(", ".join(fields)).select(
            f"* EXCLUDE is_header, (CASE {cases} ELSE 0 END)::UTINYINT AS fate"
        )

    def _event_filters(self, has_types: bool) -> list[str]:
        """The tests for `other_event_types`, and for `removals_and_returns`."""
        options = self.reader.options
        if (wanted := options.event_types) and (
            has_types or "event_types" not in options.inherited
        ):
            if not has_types:
                raise TfrecError(
                    f"--event-type needs a column of types. Name it with {option('event')}."
                )
            types = ", ".join(f"plain({duckdb.ConstantExpression(each)})" for each in wanted)
            return [f"plain(coalesce(event, '')) NOT IN ({types})", "false"]
        return ["false", f"regexp_matches(plain(event), '{_UNDOING}')" if has_types else "false"]

    def _check_values(self, table: Table) -> None:
        """Text is not kept, so a value that did not parse is looked up in the file again."""
        own = f"rowid >= {self.rows} AND {HAS_IDS}"
        for part in _NUMBERS.keys() & table.columns.keys():
            query = f"SELECT min(rowid) - {self.rows} FROM events WHERE {own} AND {part} IS NULL"
            [(row,)] = self.db.sql(query).fetchall()
            if row is not None:
                [(value,)] = table.rows.select(part).limit(1, offset=row).fetchall()
                raise TfrecError(
                    f"Data row {row + 1} has {times.quoted(value)} in the {part} column "
                    f"{table.columns[part]!r}. {_NUMBERS[part][1]}"
                )
        if "time" in table.columns:
            times.settle_numbers(self.db, self.rows)
            unread = f"SELECT rowid FROM events WHERE {own} AND time IS NULL"
            if self.db.sql(unread).limit(1).fetchall():
                of_file = duckdb.ConstantExpression(f" of {table.name}" if self.tables else "")
                numbered = table.rows.select("row_number() OVER () AS row, time")
                numbered.select(
                    f"row - 1 + {self.rows} AS event, 'Data row ' || row || {of_file}, "
                    "coalesce(time, '')"
                ).filter(f"event IN ({unread})").insert_into("unread_times")

    def _drop_overlap(self) -> None:
        """Exports often overlap. A time of day tells such rows from events that truly repeat."""
        parts = [self.owner, "item", "time", *self.columns.keys() & {"position", "event"}]
        same = ", ".join(f'"{part}"' for part in parts)
        self.db.execute(f"""
            UPDATE events SET fate = {DROPPED.index("rows_in_two_files") + 1} WHERE rowid IN (
                SELECT rowid FROM events WHERE fate = 0 AND time > 1e14 AND time % 86400e6 != 0
                QUALIFY source > min(source) OVER (PARTITION BY {same})
            )
        """)

    def _require_event_types(self) -> None:
        options = self.reader.options
        if (wanted := options.event_types) and "event_types" not in options.inherited:
            present = list(self.event_types())
            if absent := [each for each in wanted if plain(each) not in map(plain, present)]:
                raise TfrecError(
                    f"No row has the event type {absent[0]!r}; the types are {listed(present)}. "
                    "Give --event-type once for each type to keep."
                )
