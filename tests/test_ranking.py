import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from helpers import random_model, vocabulary_of
from tfrec_core import Popularity, TfrecError
from tfrec_core.selection import FILTERED, best_items


@pytest.fixture(scope="module")
def model():
    return random_model("tailnet")


@pytest.fixture(scope="module")
def popular():
    return Popularity(vocabulary_of())


def lists(table):
    return table.groupby("history")["item_id"].apply(list).to_dict()


def test_the_list_is_the_models_scores_with_the_boost():
    model = random_model("tailnet", boost_rule="uniform")
    scores = model(np.array([[4, 20, 4]]))["scores"][0].numpy() + 1.5 * (np.arange(30) >= 6)
    best = np.argsort(-scores)[:10]
    table = model.recommend([["i4", "i20", "i4"]], k=10, tail_boost=1.5)
    assert table.columns.tolist() == ["history", "rank", "item_id", "score", "is_tail"]
    assert table["item_id"].tolist() == [f"i{n}" for n in best]
    assert table["rank"].tolist() == list(range(1, 11))
    assert table["is_tail"].tolist() == (best >= 6).tolist()
    assert_allclose(table["score"], scores[best], atol=1e-5)


@given(
    seed=st.integers(0, 999),
    items=st.sampled_from([3, 50, 3000, 8192, 9001]),
    k=st.integers(1, 200),
)
def test_ties_go_to_the_more_popular_item(seed, items, k):
    scores = np.random.default_rng(seed).integers(max(items // 20, 2), size=(3, items))
    _, indices = best_items(tf.constant(scores, tf.float32), np.full(3, k, np.int32))
    assert indices.numpy().tolist() == np.argsort(-scores, kind="stable")[:, :k].tolist()


@pytest.mark.parametrize(("rows", "k"), [(0, 5), (2, 20), (2, 9001)])
def test_blocks_never_list_a_filtered_item_or_their_padding(rows, k):
    scores = np.full((rows, 9001), FILTERED, np.float32)
    scores[:, [9000, 70, 3]] = 3, 2, 1
    _, indices = best_items(tf.constant(scores), np.full(rows, k, np.int32))
    assert indices.numpy().tolist() == [[9000, 70, 3] + [-1] * (k - 3)] * rows


def test_similar_items_name_their_source(model):
    table = model.similar_items(["i3", "new", "i9"], k=2, allow=["i3", "i4", "i9"])
    assert table.columns.tolist() == ["source", "rank", "item_id", "score", "is_tail"]
    found = table.groupby("source")["item_id"].apply(set).to_dict()
    assert found == {"i3": {"i4", "i9"}, "i9": {"i3", "i4"}}
    assert model.similar_items([]).empty
    assert model.embed([]).shape == (0, model.item_vectors().shape[1])


@pytest.mark.parametrize(
    ("history", "head_items"),
    [(["i0"], 5), (["i9"], 0), (["i0", "i9"], 3), (["i0", "i9", "i9", "i20"], 1)],
)
def test_proportion_gives_the_head_its_share_of_the_session(history, head_items):
    table = random_model("tailnet-proportion").recommend([history], k=5)
    free = random_model("tailnet-no-pm").recommend([history], k=30)
    expected = pd.concat([free[~free.is_tail][:head_items], free[free.is_tail][: 5 - head_items]])
    assert table["item_id"].tolist() == expected.sort_values("rank")["item_id"].tolist()


def test_filters_may_be_shared_or_one_for_each_history(popular):
    histories = [["i0"], ["i1"]]
    assert lists(popular.recommend(histories, 1, exclude={"i0"})) == {0: ["i1"], 1: ["i1"]}
    assert lists(popular.recommend(histories, 1, exclude=[["i0"], []])) == {0: ["i1"], 1: ["i0"]}
    assert lists(popular.recommend(histories, allow=[[], ["i7", "i3"]])) == {1: ["i3", "i7"]}
    assert popular.recommend(histories, allow=[]).empty


def test_more_histories_than_a_batch_holds(popular):
    histories = [[f"i{n % 2}"] for n in range(popular.ranker.batch_size + 3)]
    table = popular.recommend(histories, k=1, exclude_seen=True)
    assert table["item_id"].tolist() == [f"i{1 - n % 2}" for n in range(len(histories))]
    assert popular.recommend([]).empty


def test_a_huge_k_lists_the_catalogue(popular):
    assert len(popular.recommend([[]], k=10**12)) == 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"histories": ["i1", "i2"]}, "list of histories"),
        ({"k": 0}, "1 or more"),
        ({"tail_boost": float("nan")}, "tail_boost is nan"),
        ({"exclude": "i1"}, "takes a list"),
        ({"allow": [["i1"], ["i2"]]}, "2 entries for 1 histories"),
    ],
)
def test_bad_arguments_say_what_to_do(popular, arguments, message):
    with pytest.raises(TfrecError, match=message):
        popular.recommend(**{"histories": [["i1"]], **arguments})
