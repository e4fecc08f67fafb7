"""The baselines of the TailNet paper compute what their own papers say."""

from functools import cache, partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import reference
import reference_baselines
from helpers import each_of, log_of, random_model, ring_log, score_prefixes, vocabulary_of
from tfrec_cli.models import MODELS
from tfrec_core import TfrecError, evaluate
from tfrec_tail import ItemKNN, SessionPopularity, TailNet
from tfrec_tail.baselines import item_knn

LEARNED = ["bpr-mf", "fpmc", "gru4rec", "narm", "stamp", "repeatnet", "sr-gnn"]
ITEMS = st.lists(st.integers(4, 7), min_size=6, max_size=6)  # few, so that they repeat
STARTS = st.lists(st.sampled_from([False, False, True]), min_size=5, max_size=5)


@cache
def scorers(name):
    model = random_model(name, logit_scale=1)
    return model, *(
        tf.function(f, autograph=False) for f in (partial(score_prefixes, model), model.call)
    )


@pytest.mark.parametrize("name", LEARNED)
@given(items=ITEMS, starts=STARTS)
def test_each_prefix_is_scored_as_its_paper_says_packed_or_served(name, items, starts):
    model, packed, served = scorers(name)
    starts = [True, *starts]
    prefixes = [items[max(np.flatnonzero(starts[: t + 1])) : t + 1] for t in range(6)]
    expected = [getattr(reference_baselines, name.replace("-", "_"))(model, p) for p in prefixes]
    assert_allclose(np.exp(packed(tf.constant([items]), tf.constant([starts]))), expected, 1e-4)
    padded = tf.constant([[-1] * (6 - len(prefix)) + prefix for prefix in prefixes])
    assert_allclose(np.exp(served(padded)["scores"]), expected, 1e-4)


@pytest.mark.parametrize("name", each_of(LEARNED, "stamp"))
def test_each_learns_a_planted_pattern_and_is_saved_whole(name, tmp_path):
    settings = {"dim": 16, "max_length": 5, "learning_rate": 0.03}
    model = MODELS[name].load()[0].for_log(ring_log(), **settings)
    model.compile(jit_compile=False)
    model.fit(ring_log(), epochs=6, verbose=0)
    assert evaluate(model, ring_log(seed=1), k=10)["recall@10"] > 0.9

    model.save(tmp_path / "model.keras")
    history = np.array([[3, 8, 3]])
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded(history)["scores"], model(history)["scores"])


@pytest.mark.parametrize("name", LEARNED)
def test_the_preference_mechanism_scales_the_logits_of_any_of_them(name):
    prefix, model = [2, 17, 8], random_model(name, preference=True)
    items, starts = np.array([prefix]), np.array([[True, False, False]])
    states, query = model.encoder(tf.gather(model.embeddings, items), items, starts)
    r_head, r_tail = reference.factors(model.preference, states[0].numpy(), items[0] >= 6)
    logits = model.item_tables()[-1].numpy() @ query[0, -1].numpy() * model.config.logit_scale
    expected = np.delete(logits * np.where(np.arange(30) < 6, r_head, r_tail), prefix)

    outputs = model(items)
    assert_allclose(np.diff(np.delete(outputs["scores"][0], prefix)), np.diff(expected), atol=1e-4)
    assert_allclose(outputs["tail_preference"], [r_tail], rtol=1e-4)


def test_bpr_is_the_mean_pairwise_loss_against_every_other_item():
    model, session = random_model("bpr-mf", logit_scale=1, half_life=0), [2, 17, 8]
    [batch] = model.dataset(log_of([[f"i{n}" for n in session]]))
    expected = 0
    for t in (1, 2):
        logits = np.log(reference_baselines.bpr_mf(model, session[:t]))
        margins = np.delete(logits[session[t]] - logits, session[t])
        expected -= np.log(reference.sigmoid(margins)).sum() / 30
    total = model.batch_loss(batch, training=False) * batch["items"].shape.num_elements()
    assert_allclose(total, expected, rtol=1e-4)


def test_s_pop_lists_the_sessions_items_by_count_and_then_the_popular_ones():
    model = SessionPopularity(vocabulary_of())
    table = model.recommend([["i20", "i9", "i25", "i25", "i1"]], k=6)
    assert table["item_id"].tolist() == ["i25", "i1", "i9", "i20", "i0", "i2"]
    assert_allclose(np.exp(model(np.array([[-1, 4, 4]]))["scores"]).sum(), 1, rtol=1e-5)


@pytest.mark.parametrize(("alpha", "shrinkage"), [(0.5, 20), (0.2, 0)])
def test_item_knn_is_the_damped_cosine_of_shared_sessions(alpha, shrinkage, monkeypatch):
    monkeypatch.setattr(item_knn, "ROWS_AT_ONCE", 7)
    sessions = np.random.default_rng(0).integers(25, size=(200, 4)).astype(str)
    model = ItemKNN.for_log(log_of(sessions), neighbours=5, alpha=alpha, shrinkage=shrinkage)
    model.fit(log_of(sessions))

    visits = np.array([np.isin(model.vocabulary.ids, session) for session in sessions], float)
    damped = visits.sum(axis=0) + shrinkage
    likeness = visits.T @ visits / np.outer(damped ** (1 - alpha), damped**alpha)
    np.fill_diagonal(likeness, 0)
    assert_allclose(model.likeness.numpy(), -np.sort(-likeness)[:, :5], rtol=1e-5)
    last = model.vocabulary.indices(["7"])[0]
    listed = model.vocabulary.indices(model.recommend([["3", "7"]], k=5)["item_id"])
    assert_allclose(likeness[last, listed], -np.sort(-likeness[last])[:5], rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("stamp", {"dropout": 1}, "less than 1"),
        ("stamp", {"units": 9}, "no setting 'units'"),
        ("repeatnet", {"tied_embeddings": True}, "Leave out tied_embeddings"),
        ("fpmc", {"repeat_pointer": True}, "cannot train the repeat pointer"),
    ],
)
def test_settings_that_make_no_sense_are_refused(name, settings, message):
    with pytest.raises(TfrecError, match=message):
        random_model(name, **settings)


def test_a_pointer_needs_a_query_of_the_items_width():
    with pytest.raises(TfrecError, match="as wide as dim"):
        TailNet(vocabulary_of(), tied_embeddings=False)
