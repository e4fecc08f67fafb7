"""The first vectors of TailNet's items."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse

from helpers import log_of, ring_log
from tfrec_core import Sessions, Vocabulary
from tfrec_tail import TailNet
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


def test_a_new_item_joins_its_neighbour_and_the_others_stay():
    old = TailNet.for_log(ring_log(), dim=16, preference=False)
    log = Sessions.read(log_of([["i1", "i2", "i3"], ["i40", "new"]]))
    model = old.with_vocabulary(Vocabulary.from_sessions(log, 0.2))
    model.place_items(log, old.vocabulary)
    vectors = model.item_vectors()
    kept = vectors.index.drop("new")
    assert_allclose(vectors.loc[kept], old.item_vectors().loc[kept], atol=1e-6)
    assert vectors.loc["new"] @ vectors.loc["i40"] > 0.9
