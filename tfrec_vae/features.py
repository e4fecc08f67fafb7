"""Reading a table of items into the features that cSLIM learns from."""

from tfrec_core.errors import TfrecError
from tfrec_core.reading import ReadOptions, Source
from tfrec_core.reading.items import catalogue_column
from tfrec_core.reading.sources import Table, reader_of


def read_item_features(source: Source, item_column: str | None = None) -> dict[str, list[str]]:
    """The items that have each feature, from a file or DataFrame with an item on each row.

    Each value of another column is a feature, and `|` separates several. Empty, `0` and `false`
    mean none. A value that only one item has, such as a title, links nothing and is left out.
    The ids are in `item_column` if there is one, and otherwise under a usual name.

    >>> import pandas as pd
    >>> read_item_features(pd.DataFrame({"item": [1, 2], "genres": ["War|Drama", "Drama"]}))
    {'genres=Drama': ['1', '2']}
    """

    features: dict[str, list[str]] = {}

    def choose(names: list[str]) -> dict[str, str]:
        item = catalogue_column(names, item_column)
        others = [name for name in names if name not in (item, "title")]
        return {"item": item} | {str(place): name for place, name in enumerate(others)}

    def use(table: Table) -> None:
        table.rows.create_view("items")
        for part in sorted(table.columns.keys() - {"item"}, key=int):
            query = f"""
                SELECT trim(value) AS name, list(DISTINCT item ORDER BY item) AS holders
                FROM (SELECT item, unnest(string_split("{part}", '|')) AS value FROM items)
                WHERE item IS NOT NULL AND lower(name) NOT IN ('', '0', '0.0', 'false')
                GROUP BY name HAVING len(holders) > 1 ORDER BY name
            """
            for value, items in reader.db.sql(query).fetchall():
                name = f"{table.columns[part]}={value}"
                features[name] = sorted({*features.get(name, []), *items})

    with reader_of(source, ReadOptions(item_column=item_column)) as reader:
        reader.each_table(choose, use)
        if not features:
            raise TfrecError(
                "No two items share a feature. Beside the item column, give columns such as a "
                "category or genres, with | between several values."
            )
    return features
