"""Times, order, cutting into sessions, and what is dropped."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfrec_core import TfrecError, read_interactions
from tfrec_core.arrays import stable_order
from tfrec_core.reading import ReadOptions, read_log


def times_of(*times, **options):
    log = pd.DataFrame({"session": 1, "item": range(len(times)), "time": times})
    return read_interactions(log, **options)["timestamp"].astype(str).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1706709900",
        "1706709900000",
        "1706709900000000",
        "1706709900,0",
        "2024-01-31T15:05:00+01:00",
        "2024-01-31 09:05:00 -0500",
        "2024-01-31 14:05:00 GMT",
        "2024/01/31 14:05",
        "2024.01.31 14:05",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31.01.24, 14:05:00",
        "31-Jan-24 14:05",
        "Wed, 31 Jan 2024 14:05:00 GMT",
        "January 31, 2024 2:05:00 pm",
        "45322.586805556",
        "45322,586805556",
        "202401311405",
        "20240131140500",
    ],
)
def test_ways_of_writing_one_time(text):
    assert times_of(text) == ["2024-01-31 14:05:00"]


def test_one_clear_date_settles_the_others():
    assert times_of("20240131", "20240201") == ["2024-01-31", "2024-02-01"]
    assert times_of("2024013114") == ["2024-01-31 14:00:00"]
    assert times_of("01/02/2024", "13/02/2024") == ["2024-02-01", "2024-02-13"]
    assert times_of("01/02/2024", "01/13/2024") == ["2024-01-02", "2024-01-13"]
    assert times_of("01/02/2024", date_order="mdy") == ["2024-01-02"]
    assert times_of("24/01/31", date_order="ymd") == ["2024-01-31"]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["03/03/2024", "01/02/2024"], {}, "row 2 has '01/02/2024'.*--date-order dmy or mdy "),
        (["24/01/31"], {}, "--date-order dmy or ymd"),
        (["13/01/2024", "01/13/2024"], {}, "more than one order.*row 2.*row 1"),
        (["13/01/2024"], {"date_order": "mdy"}, "does not fit --date-order mdy"),
        (["30/02/2024"], {}, "row 1 has '30/02/2024'.*ISO 8601"),
        (["12/03/12"], {}, "--date-order"),
        (["2024-07-31 14:05:00 BST"], {}, "ISO 8601"),
        (["9999-12-31"], {}, "ISO 8601"),
        (["1.70671E+12"], {}, "ISO 8601"),
    ],
)
def test_unclear_dates_are_not_guessed(times, options, message):
    with pytest.raises(TfrecError, match=message):
        times_of(*times, **options)


@given(st.sampled_from(["int64", "uint64", "int32"]).flatmap(lambda kind: arrays(kind, (2, 9))))
def test_the_quick_order_is_numpys_stable_one(columns):
    assert stable_order(*columns).tolist() == np.lexsort(columns[::-1]).tolist()


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("ab7"), st.integers(0, 12)), min_size=1, max_size=20))
def test_users_are_cut_where_they_were_idle(rows):
    log = pd.DataFrame(rows, columns=["user", "time"]).rename_axis("item").reset_index()
    log["time"] = 1_700_000_000 + 600 * log["time"]
    expected = {}
    for user, own in log.sort_values("time", kind="stable").groupby("user"):
        for number, session in own.groupby(own["time"].diff().ge(1800).cumsum()):
            expected[f"{user}/{number + 1}"] = session["item"].astype(str).tolist()

    table = read_interactions(log, task="sessions")
    sessions = table.astype({"item_id": str}).groupby("session_id", observed=True, sort=False)
    assert sessions["item_id"].apply(list).to_dict() == expected
    assert sessions["timestamp"].first().is_monotonic_increasing


SHOP = pd.DataFrame(
    [
        ("ann", "a", "view", None, 0),
        ("ann", "b", "Remove from cart", None, 25),
        ("ann", "c", "purchase", "500 g", 50),
        ("ann", "d", "purchase", "(1)", 51),
        ("ann", "e", "purchase", "0", 52),
        ("ann", "f", "refund", "1", 53),
        ("NA", "g", "view", None, 54),
        ("ann", None, "search", None, 55),
    ],
    columns=["user", "item", "event", "quantity", "time"],
).assign(time=lambda log: 1_700_000_000 + 60 * log["time"], order_id=None)


def test_every_row_is_kept_or_counted_and_any_event_shows_activity():
    table = read_interactions(SHOP, task="sessions")
    assert table[["session_id", "item_id"]].to_numpy().tolist() == [["ann/1", "a"], ["ann/1", "c"]]
    counts = {name: count for name, count in table.attrs.items() if type(count) is int and count}
    assert counts == {
        "session_gap": 30,
        "rows_without_ids": 2,
        "removals_and_returns": 2,
        "non_positive_quantities": 2,
    }
    assert read_interactions(SHOP, task="sessions", session_gap=20)["session_id"].nunique() == 2


def test_event_types_can_be_chosen():
    table = read_interactions(SHOP, event_types=["Purchase", "remove_from_cart"])
    assert (table["item_id"].tolist(), table.attrs["other_event_types"]) == (["b", "c"], 2)
    with pytest.raises(TfrecError, match=r"type \"it's\"; the types are 'purchase', 'view'"):
        read_interactions(SHOP, event_types=["it's"])
    with pytest.raises(TfrecError, match="needs a column of types"):
        read_interactions(SHOP, event_types=["view"], event_column="")


def test_only_a_type_that_undoes_something_is_dropped():
    undoing = ["Product Removed", "removeFromCart", "cart_remove", "order_cancelled", "RETURNS"]
    others = ["Stain remover", "Noise cancelling", "returning_visitor", "cancel_button_shown"]
    log = pd.DataFrame({"session": 1, "item": undoing + others, "type": undoing + others})
    assert read_interactions(log)["item_id"].tolist() == others


def test_an_earlier_logs_options_apply_where_they_fit():
    first = pd.DataFrame({"session": [1], "thing": "a", "event": "view", "date": "31/03/2024"})
    options = ReadOptions(item_column="thing", event_types=["view"])
    inherited = ReadOptions.after(read_log(first, None, options).report["options"])
    mixed = pd.concat([first, first.assign(event="cart")]).assign(date="01/04/2024")
    table = read_log(mixed, None, inherited, with_names=True).table()
    assert table["timestamp"].tolist() == [pd.Timestamp("2024-04-01")]
    plain = pd.DataFrame({"session": [1], "item": "a", "date": "04/13/2024"})
    assert read_log(plain, None, inherited).ids.tolist() == ["a"]


def test_users_without_times_cannot_be_cut():
    with pytest.raises(TfrecError, match=r"no session column.*a user and a time column"):
        read_interactions(SHOP.drop(columns="time"), task="sessions")


def test_only_a_session_far_longer_than_the_others_is_cut_short():
    log = pd.DataFrame({"session": ["bot"] * 2500 + list("aabbcc"), "item": range(2506)})
    table = read_interactions(log)
    assert (table["item_id"][0], table.attrs["clicks_of_huge_sessions"]) == ("500", 500)
    assert len(read_interactions(read_interactions(log, max_session_clicks=9999))) == 2506
    assert len(read_interactions(log[:2500])) == 2500
