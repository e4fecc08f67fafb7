"""From ratings to positives, to held-out users, to their metrics."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import clubs_log, random_model
from tfrec_core import Histories, TfrecError, evaluate, read_interactions
from tfrec_core.examples import HiddenItems
from tfrec_core.ranking import Ranker
from tfrec_core.reading import read_log
from tfrec_core.splitting import split
from tfrec_vae import read_item_features

RATINGS = [(1, 10, 5, 978300760), (1, 20, 3, 978300761), (2, 20, 4, 978300762)]


def histories_of(log, **options):
    return Histories.of(read_log(log, "users"), **options)


def lists_of(histories):
    return [ids.tolist() for ids in np.split(histories.ids[histories.codes], histories.starts[1:])]


@pytest.mark.parametrize(
    ("header", "separator"),
    [("", "\t"), ("", "::"), ("userId,movieId,rating,timestamp\n", ",")],
    ids=["u.data", "ratings.dat", "ratings.csv"],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_movielens_files_as_published(header, separator, line_end, tmp_path):
    lines = "".join(separator.join(map(str, row)) + "\n" for row in RATINGS)
    (tmp_path / "log").write_text(header + lines, newline=line_end)
    table = read_interactions(tmp_path / "log")
    assert table["rating"].tolist() == [5, 3, 4]
    assert lists_of(histories_of(table)) == [["10"], ["20"]]
    assert lists_of(histories_of(table, min_rating=2.5)) == [["10", "20"], ["20"]]


def test_a_repeat_counts_once_and_the_latest_rating_stands():
    rows = [("a", 1, 9), ("a", 5, 1), ("b", 2, 2), ("b", "4,5", 3), ("c", 4, 4), ("c", 4, 4)]
    log = pd.DataFrame(rows, columns=["item", "rating", "time"]).assign(user=1)
    histories = histories_of(log)
    assert lists_of(histories) == [["b", "c"]]
    assert (histories.counts()["repeated_rows"], histories.counts()["low_ratings"]) == (3, 1)
    assert lists_of(histories_of(log.drop(columns="rating"))) == [["b", "c", "a"]]


def test_anonymous_rows_are_not_one_busy_user():
    log = pd.DataFrame({"CustomerID": ["7", "NA", None, "NULL", "\\N"], "StockCode": "NA"})
    table = read_interactions(log)
    assert (table["item_id"].tolist(), table.attrs["rows_without_ids"]) == (["NA"], 4)


def test_sessions_are_read_unless_users_are_asked_for():
    log = pd.DataFrame({"session": [1], "user": [2], "item": [3], "rating": ["great"]})
    assert list(read_interactions(log)) == ["session_id", "item_id"]
    assert list(read_interactions(log, task="users", rating_column="")) == ["user_id", "item_id"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"session": [1]}, "no user column.*--user-column.*--task sessions"),
        ({"user": [1], "rating": ["4/5"]}, "row 1 has '4/5' in the rating column"),
        ({"user": [1], "rating": [None]}, 'nothing in the rating column.*--rating-column ""'),
        ({"user": [1], "review_score": [1]}, "'review_score' may hold.*--rating-column"),
        ({"user": [1], "rating": [5], "rated_at": [1]}, "'rated_at' may hold.*--time-column"),
        ({"user": [1], "rating": [1]}, "run from 1 to 1. Lower --min-rating"),
        ({"user": [1]}, "Only 0 of 1 users have 5 or more"),
    ],
)
def test_logs_that_cannot_be_used_say_why(columns, message):
    with pytest.raises(TfrecError, match=message):
        split(histories_of(pd.DataFrame(columns).assign(item="a")), 2)


def test_whole_users_are_held_out_and_short_ones_are_learned_from():
    log = pd.concat([clubs_log(users=50), clubs_log(users=30, seed=1).groupby("user_id").head(3)])
    log["item_id"] += "/" + log["user_id"]
    training, (validation, test) = split(histories_of(log), 2)

    def users(histories):
        return {ids[0].split("/")[1] for ids in lists_of(histories)}

    parts = [users(training), users(validation.examples.sessions), users(test.examples.sessions)]
    assert [len(part) for part in parts] == [70, 5, 5]
    assert set.union(*parts) == users(test.so_far()[0]) == set(log["user_id"])
    so_far, is_new = validation.so_far()
    assert users(so_far) == parts[0] | parts[1]
    assert users(so_far.take(np.flatnonzero(is_new))) == parts[1]


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ranker, "batch_size", 2)
        yield random_model("vae", max_length=99)


ITEMS = st.sampled_from([*(f"i{n}" for n in range(30)), "new", "newer"])


@given(st.lists(st.lists(ITEMS, unique=True), max_size=4), st.sampled_from([1, 3, 20]))
def test_the_metrics_are_those_of_the_served_lists(model, users, k):
    users = [*users, [f"i{n}" for n in range(2, 26)]]
    log = pd.DataFrame(
        [(u, i) for u, ids in enumerate(users) for i in ids], columns=["user", "item"]
    )
    examples = HiddenItems(histories_of(log))
    held_out, figures = examples.sessions, []
    assert sorted(lists_of(held_out)) == sorted(ids for ids in users if len(ids) >= 5)

    def recall(shown, targets, k):
        return len(targets.intersection(shown[:k])) / min(k, len(targets)) if targets else np.nan

    for user, ids in enumerate(lists_of(held_out)):
        places = examples.targets[held_out.session[examples.targets] == user]
        targets = set(held_out.ids[held_out.codes[places]])
        assert len(targets) == len(ids) // 5
        shown = model.recommend([set(ids) - targets], k=100)["item_id"].tolist()
        ranks = np.array([rank for rank, item in enumerate(shown, 1) if item in targets])
        ideal = sum(1 / np.log2(rank + 2) for rank in range(len(targets)))
        tail = set(model.vocabulary.ids[6:])
        figures.append(
            {
                f"recall@{k}": recall(shown, targets, k),
                f"mrr@{k}": max(1 / ranks[ranks <= k], default=0),
                f"tail@{k}": len(tail.intersection(shown[:k])) / k,
                f"tail_recall@{k}": recall(shown, targets & tail, k),
                "recall@50": recall(shown, targets, 50),
                "ndcg@100": np.sum(1 / np.log2(ranks + 1)) / ideal,
            }
        )
    expected = pd.DataFrame(figures).mean().fillna(0).to_dict()
    measured = evaluate(model, log, k)
    assert {name: measured[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "feature"),
    [
        (
            '1::Caf\xe9 "X (1995)::War|Drama\n2::"Y": Z (1990)::Drama\n'.encode("latin-1"),
            "genres=Drama",
        ),
        (
            b"".join(b"%d|\xe9 (1995)|01-Jan-1995||url|0|1%s\n" % (n, b"|0" * 17) for n in (1, 2)),
            "genre 1=1",
        ),
        (b'movieId,title,genres\n1,"X, The",War|Drama\n2,Y,Drama\n3,Z,\n4,W,\n', "genres=Drama"),
    ],
    ids=["movies.dat", "u.item", "movies.csv"],
)
def test_item_features_as_movielens_publishes_them(content, feature, tmp_path):
    (tmp_path / "items").write_bytes(content)
    assert read_item_features(tmp_path / "items") == {feature: ["1", "2"]}


def test_item_features_that_link_nothing_are_refused():
    with pytest.raises(TfrecError, match="No two items share a feature"):
        read_item_features(pd.DataFrame({"item": [1, 2], "title": ["X", "Y"]}))
