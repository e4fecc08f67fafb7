"""Times as exports write them, as microseconds since 1970 in UTC."""

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading.database import stop_spilling
from tfrec_core.reading.options import DATE_ORDERS

ADVICE = (
    "Write times as ISO 8601 (2024-03-31 14:05:00+02:00), or as epoch seconds or milliseconds. "
    'To go by the order of the rows instead, give --time-column "".'
)
# An epoch time's size gives its unit: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
PARSE_TIME = """
CREATE MACRO from_epoch(number) AS try_cast(number * CASE
    WHEN number < 1e11 THEN 1e6 WHEN number < 1e14 THEN 1e3
    WHEN number < 1e17 THEN 1 WHEN number < 1e20 THEN 1e-3 END AS BIGINT);
CREATE MACRO parse_time(text) AS CASE
    WHEN text LIKE '%T' OR text LIKE '9999-%' THEN NULL  -- BST is Bangladesh's too; 9999 is never.
    WHEN instr(text, '-') = 5 OR instr(text, '/') = 5 THEN epoch_us(try_cast(text AS TIMESTAMPTZ))
    WHEN regexp_matches(text, '^[0-9.]+(e[+][0-9]+|E[+]0[0-9])?$|^[0-9][.][0-9]{9,}E[+]1[0-9]$')
        THEN from_epoch(try_cast(text AS DOUBLE))
    WHEN regexp_matches(text, '^[0-9]{5,},[0-9]+$')
        THEN from_epoch(replace(text, ',', '.')::DOUBLE) END;
"""
_WRITTEN = r"""
CREATE MACRO written_parts(text) AS regexp_extract(lower(text),
    '^(?:[a-z]+,? +)??(\d+|[a-z]+)[-./ ]+(\d+|[a-z]+)[-./, ]+(\d+)(?:[,t ]+(.*))?$',
    ['first', 'second', 'third', 'clock']);
CREATE MACRO month_of(text) AS coalesce(try_cast(text AS INT), month(try_strptime(text[:3], '%b')));
CREATE MACRO year_of(text) AS CASE length(text)
    WHEN 4 THEN nullif(text, '9999') WHEN 2 THEN if(text < '70', '20', '19') || text END;
CREATE MACRO clock_of(text) AS CASE WHEN text = '' THEN '00:00'
    WHEN text LIKE '%m' THEN try_strptime(text, ['%I:%M %p', '%I:%M:%S %p', '%I:%M%p'])::TIME::TEXT
    WHEN text NOT LIKE '%t' OR text LIKE '%gmt'
        THEN regexp_replace(upper(text), ' ([-+]\d\d:?\d\d)$', '\1') END;
CREATE MACRO time_of(y, m, d, clock) AS epoch_us(try_cast(
    year_of(y) || '-' || month_of(m) || '-' || d || ' ' || clock_of(clock) AS TIMESTAMPTZ));
CREATE TABLE readings AS SELECT text,
    time_of(part.third, part.second, part.first, part.clock) AS dmy,
    time_of(part.third, part.first, part.second, part.clock) AS mdy,
    time_of(part.first, part.second, part.third, part.clock) AS ymd
FROM (SELECT text, written_parts(text) AS part FROM (SELECT DISTINCT text FROM unread_times));
"""
# 01.02.24 and 01-Feb-24 have the day first wherever they are written.
_DAY_FIRST = r"regexp_matches(text, '^\d\d?([.]\d\d?[.]|[- /][A-Za-z])')"
# Numbers that only look like epoch times: (least, most, what they mean).
_NOT_EPOCH = [
    (3e10, 6e10, "(round(time / 1e6 * 86400)::BIGINT - 25569 * 86400::BIGINT) * 1000000"),
    (1900e10, 2100e10, "epoch_us(try_strptime((time // 1000000)::TEXT, '%Y%m%d'))"),
    (2000e12, 2100e12, "epoch_us(try_strptime((time // 1000000)::TEXT, '%Y%m%d%H'))"),
    (1900e11, 2100e11, "epoch_us(try_strptime((time // 1000)::TEXT, '%Y%m%d%H%M'))"),
    (1900e13, 2100e13, "epoch_us(try_strptime(((time + 500) // 1000)::TEXT, '%Y%m%d%H%M%S'))"),
]


def settle_numbers(db: duckdb.DuckDBPyConnection, first_row: int) -> None:
    """Reread a table's times if all are a spreadsheet's day numbers, or dates such as 20240331."""
    own = f"rowid >= {first_row} AND time IS NOT NULL"
    [(least, most)] = db.sql(f"SELECT min(time), max(time) FROM events WHERE {own}").fetchall()
    for low, high, meaning in _NOT_EPOCH:
        fits = least is not None and low <= least <= most < high
        if fits and not db.sql(f"FROM events WHERE {own} AND {meaning} IS NULL LIMIT 1").fetchall():
            stop_spilling(db)
            db.execute(f"UPDATE events SET time = {meaning} WHERE {own}")


def settle_written(
    db: duckdb.DuckDBPyConnection, column: str, preferred: str | None, is_binding: bool
) -> str | None:
    """Read the dates in `unread_times` in the one order of day, month and year that fits all.

    Returns:
        That order, if the dates could have had another.
    """
    stop_spilling(db)
    db.execute(_WRITTEN)
    order = (
        preferred if preferred and (is_binding or not _first(db, f"{preferred} IS NULL")) else None
    )
    orders = [order] if order else list(DATE_ORDERS)
    if not order:
        db.execute(
            f"UPDATE readings SET mdy = NULL, ymd = NULL WHERE {_DAY_FIRST} AND dmy IS NOT NULL"
        )
    fitting = [each for each in orders if not _first(db, f"{each} IS NULL")]
    if not fitting:
        if bad := _first(db, f"coalesce({', '.join(orders)}, NULL) IS NULL"):
            hint = f" It does not fit --date-order {order}." if order else ""
            raise TfrecError(f"{bad} in the time column {column!r}.{hint} {ADVICE}")
        raise TfrecError(
            f"Its dates are in more than one order. {_first(db, 'dmy IS NULL')}. "
            f"{_first(db, 'mdy IS NULL')}. {ADVICE}"
        )
    if unclear := _first(db, f"least({', '.join(fitting)}) < greatest({', '.join(fitting)})"):
        raise TfrecError(
            f"{unclear} in the time column {column!r}, and no date shows which part is the day. "
            f"Say so with --date-order {' or '.join(fitting)} (date_order= in Python)."
        )
    db.execute(f"""
        UPDATE events SET time = {fitting[0]}
        FROM unread_times JOIN readings USING (text) WHERE events.rowid = unread_times.event
    """)
    return fitting[0] if len(fitting) == 1 and _first(db, r"text ~ '\d\d?\D\d.*'") else None


def _first(db: duckdb.DuckDBPyConnection, condition: str) -> str | None:
    """Words on the first row whose readings meet `condition`."""
    rows = db.sql(f"""
        SELECT place, text FROM unread_times JOIN readings USING (text)
        WHERE {condition} ORDER BY event LIMIT 1
    """).fetchall()
    return next((f"{row} has {quoted(text)}" for row, text in rows), None)


def quoted(value: str | None) -> str:
    return repr(value[:60]) if value else "nothing"
