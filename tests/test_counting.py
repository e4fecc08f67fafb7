"""TailNet's counted transitions and trends, against plain loops."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from helpers import log_of, random_model, ring_log
from tfrec_core import Sessions, evaluate
from tfrec_tail import TailNet, counting

SESSIONS = st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=11), min_size=1)


@given(sessions=SESSIONS)
def test_a_transition_counts_by_its_distance_and_for_half_in_reverse(sessions):
    log = Sessions.read(log_of(sessions))
    expected, place = np.zeros((len(log.ids),) * 2), {item: n for n, item in enumerate(log.ids)}
    for session in sessions:
        for start, source in enumerate(session):
            for gap, target in enumerate(session[start + 1 : start + 9], 1):
                if source != target:
                    expected[place[source], place[target]] += 1 / gap
                    expected[place[target], place[source]] += 0.5 / gap
    expected /= expected.sum(axis=1, keepdims=True) + 10
    found = counting.transitions(log, log.codes, len(log.ids), half_life=0)
    assert_allclose(found.toarray(), expected, rtol=1e-4)


def test_many_visitors_start_a_trend_and_one_does_not():
    usual = [["old", "steady"]] * 8000 + [["other", "steady"]] * 8000
    log = Sessions.read(log_of([*usual, *[["hot", "steady"]] * 300, ["bot"] * 300]))
    trends = dict(zip(log.ids, counting.trends(log, log.codes, len(log.ids), 0.5), strict=True))
    assert trends["old"] < -1 < 1 < trends["hot"]
    assert max(abs(trends["steady"]), abs(trends["bot"])) < 0.4


@pytest.fixture(scope="module", params=[True, False], ids=["pointer", "no pointer"])
def model(request):
    return random_model("tailnet", repeat_pointer=request.param)


@pytest.mark.parametrize("history", [[2], [2, 17, 2, 8], [5, 4, 3, 2, 9]])
def test_the_votes_and_the_trends_share_out_the_unseen_items_probability(model, history):
    network = np.exp(model.encoder_copy()(np.array([[-1, *history]]))["scores"][0])
    is_open = ~np.isin(np.arange(len(network)), history if model.pointer else [])
    targets, chances, share = model.transitions.get_weights()
    votes, says = np.zeros_like(network), 0.7 ** np.arange(len(history))[::-1]
    for item, say in zip(history, says / says.sum(), strict=True):
        np.add.at(votes, targets[item], share * say * chances[item] * is_open[targets[item]])
    trending = network * np.exp(model.trends.numpy()) * is_open
    shares = (1 - votes.sum()) * trending / trending.sum() + votes
    expected = np.where(is_open, shares * network[is_open].sum(), network)

    found = np.exp(model(np.array([[-1] * (6 - len(history)) + history]))["scores"][0])
    assert_allclose(found, expected, rtol=1e-3)
    assert found.sum() == pytest.approx(1, abs=1e-4)


def test_counts_alone_find_a_pattern_and_outlast_saving_and_a_fragment(tmp_path):
    log = Sessions.read(ring_log())
    model = TailNet.for_log(log, dim=8, logit_scale=0.1)
    model.solve(log, lambda tried: -abs(float(tried.partition("=")[2]) - 0.6))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.solve(Sessions.read(log_of([["i1", "i40"]] * 9)))
    assert loaded.config.transition_share == 0.6
    for ours, theirs in zip(model.get_weights(), loaded.get_weights(), strict=True):
        assert_array_equal(ours, theirs)
    assert evaluate(loaded, ring_log(seed=1), k=7)["recall@7"] > 0.95


def test_only_the_newest_known_clicks_are_counted(monkeypatch):
    monkeypatch.setattr(counting, "MAX_CLICKS", 3)
    log = Sessions.read(log_of([["a", "b"], ["c", "new", "a"]]))
    counted = counting.newest_known(log, np.where(log.ids == "new", -1, 0))
    assert log.ids[counted.codes].tolist() == ["c", "a"]
