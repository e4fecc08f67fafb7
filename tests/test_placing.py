"""The first vectors of TailNet's items."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rich.console import Console
from scipy import linalg, sparse

from helpers import log_of, random_model, ring_log
from tfrec_core import Hardware, Run, Sessions, retraining, training
from tfrec_core.memory import Memory
from tfrec_tail import TailNet
from tfrec_tail.config import UNCOUNTED, SessionConfig
from tfrec_tail.placing import ROUNDS, placed


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_a_round_adds_the_neighbours_direction_and_whitens():
    rng = np.random.default_rng(0)
    start, chances = rng.normal(size=(40, 4)), rng.random((40, 40)) ** 20
    links = chances + chances.T
    links /= np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=1)))
    expected = unit(start)
    for _ in range(ROUNDS):
        moved = expected + unit(links @ expected)
        expected = unit(linalg.polar(moved - moved.mean(axis=0))[0])
    assert_allclose(
        placed(start, sparse.csr_array(chances), np.ones(40, bool)), expected, atol=1e-4
    )


@given(st.integers(2, 12), st.integers(1, 16), st.floats(0, 1), st.integers(0, 99))
def test_any_catalogue_gets_unit_vectors(items, dim, density, seed):
    rng = np.random.default_rng(seed)
    chances = sparse.random_array((items, items), density=density, format="csr", rng=rng)
    vectors = placed(rng.normal(size=(items, dim)).astype("f"), chances, np.ones(items, bool))
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)


def test_an_untrained_item_is_nearest_to_those_clicked_with_it():
    log = ring_log(sessions=3000, items=300)
    for placing in (True, False):
        vectors = TailNet.for_log(log, dim=16, preference=False, placing=placing).item_vectors()
        ring = vectors.loc[[f"i{n}" for n in range(300)]].to_numpy()
        assert (np.sum(ring * np.roll(ring, 1, axis=0), axis=1).mean() > 0.6) == placing


def test_placed_vectors_move_slowly_and_a_large_catalogue_gets_more_negatives():
    assert random_model("tailnet").default_optimizer().row_rate == 0.33
    assert [SessionConfig().for_catalogue(n).negatives for n in (25_000, 25_001)] == [1024, 2048]
    assert SessionConfig(negatives=9).for_catalogue(25_001).negatives == 9


@pytest.mark.parametrize(("usual", "last"), [(8, 32), (2048, 4096), (5000, 5000)])
def test_catching_up_has_more_negatives_and_gives_the_setting_back(monkeypatch, usual, last):
    seen = []

    def fit(model, dataset, *_):
        seen.append((model.config.negatives, sum(np.sum(b["weights"] > 0) for b in dataset)))
        return [{}]

    monkeypatch.setattr(training, "_fit", fit)
    log = Sessions.read(log_of(["ab", "bc"] * 50))
    old = TailNet.for_log(log, dim=4, negatives=usual, boost_rule="uniform", **UNCOUNTED)
    new = training.catch_up(old, log, np.arange(100) >= 90, Console(quiet=True), Hardware())
    assert seen == [(last, 4 * 10 + 2 * 4 * 10)]
    assert new.config == old.config


def test_new_items_join_their_neighbours_and_the_others_stay(monkeypatch):
    monkeypatch.setattr(training, "_fit", lambda *_: [])
    first = ring_log()
    sessions = ring_log(seed=1).groupby("session_id")["item_id"].agg(list)
    later = log_of([["i40", "early"], *sessions, ["i9", "late"]])
    later["session_id"] += 1000
    whole = Sessions.read(pd.concat([first, later]))
    old = TailNet.for_log(first, dim=16, preference=False, boost_rule="uniform", **UNCOUNTED)
    learned = Memory.of(Sessions.read(first), old.vocabulary)
    metrics = {"protocol": {"min_item_clicks": 1}, "validation": {"recall@20": 0, "mrr@20": 0}}
    run, quiet = Run(old, metrics, learned), Console(quiet=True)

    for model in (
        training.catch_up(old, whole, np.arange(len(whole)) >= 300, quiet, Hardware()),
        retraining.retrain(run, later, force=True, console=quiet).model,
    ):
        vectors = model.item_vectors()
        assert_allclose(vectors.loc[old.vocabulary.ids], old.item_vectors(), atol=1e-6)
        assert vectors.loc["early"] @ vectors.loc["i40"] > 0.9
        assert vectors.loc["late"] @ vectors.loc["i9"] > 0.9
