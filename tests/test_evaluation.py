import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import log_of, random_model
from tfrec_core import Popularity, TfrecError, Vocabulary, evaluate, examples
from tfrec_core.ranking import Ranker

SESSIONS = st.lists(
    st.lists(
        st.sampled_from(["i0", "i1", "i5", "i6", "i7", "i29", "new", "newer"]),
        min_size=2,
        max_size=12,
    ),
    min_size=1,
    max_size=6,
)


@pytest.fixture(scope="module", params=["tailnet", "tailnet-proportion", "pop"])
def model(request):
    model = random_model(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "PLACES_PER_CHUNK", 60)
        patch.setattr(Ranker, "batch_size", 4)
        yield model


def by_hand(model, sessions, k, boost):
    prefixes = [(session[:t], session[t]) for session in sessions for t in range(1, len(session))]
    table = model.recommend([history for history, _ in prefixes], k, boost)
    lists = table.groupby("history")["item_id"].apply(list).tolist()
    tail = set(model.vocabulary.ids[6:])
    ranks = [
        shown.index(y) + 1 if y in shown else np.inf
        for shown, (_, y) in zip(lists, prefixes, strict=True)
    ]

    def recall(counts):
        hits = [rank <= k for rank, prefix in zip(ranks, prefixes, strict=True) if counts(*prefix)]
        return np.mean(hits) if hits else 0

    return {
        f"recall@{k}": recall(lambda history, y: True),
        f"mrr@{k}": np.mean(1 / np.array(ranks)),
        f"coverage@{k}": table["item_id"].nunique() / 30,
        f"tail_coverage@{k}": len(tail & set(table["item_id"])) / 24,
        f"tail@{k}": np.mean([len(tail.intersection(shown)) / k for shown in lists]),
        f"tail_recall@{k}": recall(lambda history, y: y in tail),
        f"new_recall@{k}": recall(lambda history, y: y not in history),
    }


@given(sessions=SESSIONS, k=st.sampled_from([1, 7, 20, 100]), boost=st.sampled_from([0, 1.5]))
def test_streamed_metrics_are_those_of_the_served_lists(model, sessions, k, boost):
    sessions = [*sessions, ["i0", "i6"]]
    expected = by_hand(model, sessions, k, boost)
    assert evaluate(model, log_of(sessions), k, boost) == pytest.approx(expected)


def test_a_worked_example():
    model = Popularity(Vocabulary(["a", "b", "c", "d"], [4, 3, 2, 1], head_size=1))
    assert evaluate(model, log_of(["aab", "cd?"]), k=2) == {
        "recall@2": 2 / 4,
        "mrr@2": (1 + 1 / 2) / 4,
        "coverage@2": 2 / 4,
        "tail_coverage@2": 1 / 3,
        "tail@2": 1 / 2,
        "tail_recall@2": 1 / 2,
        "new_recall@2": 1 / 3,
    }


def test_a_log_with_other_ids_is_refused():
    with pytest.raises(TfrecError, match=r"ids like '1', and the model 'i0'"):
        evaluate(random_model("pop"), log_of([[1, 2]]))


def test_a_log_with_nothing_to_predict_is_refused():
    with pytest.raises(TfrecError, match="no session has two clicks"):
        evaluate(random_model("pop"), log_of([["i1"], ["i2"]]))
