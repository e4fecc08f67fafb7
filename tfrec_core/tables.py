"""The table that lists of items are returned in."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tfrec_core.arrays import Array, concatenated_ranges


def list_table(counts: Array, columns: Mapping[str, Array], first_history: int = 0) -> pd.DataFrame:
    """`history` and `rank` for lists of these lengths, then their `columns`, laid end to end."""
    places = {
        "history": np.repeat(np.arange(len(counts)) + first_history, counts),
        "rank": concatenated_ranges(np.ones(len(counts), int), counts),
    }
    return pd.DataFrame({**places, **columns}, copy=False)


def name_sources(table: pd.DataFrame, sources: list[str]) -> pd.DataFrame:
    """For lists of similar items: `source`, the item asked about, in place of `history`."""
    table["history"] = np.array(sources, object)[table["history"]]
    return table.rename(columns={"history": "source"})


def with_titles(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """`table` with a `title` for each `item_id`, if there are any titles."""
    if not titles:
        return table
    return table.assign(title=pd.array([titles.get(item) for item in table["item_id"]], "string"))
