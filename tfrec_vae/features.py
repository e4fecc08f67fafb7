"""Reading a table of items into the features that cSLIM learns from."""

from tfrec_core.columns import find_column
from tfrec_core.errors import TfrecError
from tfrec_core.sources import Source, database_for, open_source


def read_item_features(source: Source, item_column: str | None = None) -> dict[str, list[str]]:
    """The items that have each feature, from a file or DataFrame with an item on each row.

    Each value of another column is a feature, and `|` separates several. Empty, `0` and `false`
    mean none. A value that only one item has, such as a title, links nothing and is left out.
    The ids are in `item_column` if there is one, and otherwise under a usual name.

    >>> import pandas as pd
    >>> read_item_features(pd.DataFrame({"item": [1, 2], "genres": ["War|Drama", "Drama"]}))
    {'genres=Drama': ['1', '2']}
    """

    def choose(names: list[str]) -> dict[str, str]:
        item = find_column("item", names, item_column if item_column in names else None)
        return {"item" if name == item else str(place): name for place, name in enumerate(names)}

    with database_for(source) as db:
        rows, columns = open_source(db, source, choose)
        rows.to_table("items")
        features = {
            f"{name}={value}": items
            for part, name in columns.items()
            if part != "item"
            for value, items in db.sql(f"""
                SELECT trim(value) AS name, list(DISTINCT item ORDER BY item) AS holders
                FROM (SELECT item, unnest(string_split("{part}", '|')) AS value FROM items)
                WHERE item IS NOT NULL AND lower(name) NOT IN ('', '0', '0.0', 'false')
                GROUP BY name HAVING len(holders) > 1 ORDER BY name
            """).fetchall()
        }
        if not features:
            raise TfrecError(
                "No two items share a feature. Beside the item column, give columns such as a "
                "category or genres, with | between several values."
            )
    return features
