"""The fast path must compute what the slow one would."""

from functools import cache, partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import reference
from helpers import log_of, random_model, ring_log, score_prefixes, vocabulary_of
from tfrec_core import Vocabulary
from tfrec_core.negatives import NegativeSampler
from tfrec_core.products import products
from tfrec_tail import TailNet
from tfrec_tail.config import UNCOUNTED
from tfrec_tail.packing import pack

BOTH = pytest.mark.parametrize("name", ["tailnet", "tailnet-paper"])
ITEMS = st.lists(st.integers(3, 9), min_size=6, max_size=6)  # few, so that they repeat
STARTS = st.lists(st.booleans(), min_size=5, max_size=5).map(lambda rest: [True, *rest])


@cache
def scorers(name):
    model = random_model(name, **UNCOUNTED)
    packed = tf.function(partial(score_prefixes, model), jit_compile=True, autograph=False)
    alone = tf.function(model, input_signature=[tf.TensorSpec([1, None], tf.int32)])
    return (
        lambda items, starts: packed(tf.constant([items]), tf.constant([starts])).numpy(),
        lambda prefix: alone([prefix])["scores"][0].numpy(),
    )


def session_start(starts, t):
    return max(i for i in range(t + 1) if starts[i])


@pytest.mark.parametrize("name", ["tailnet-paper", "tailnet-no-pm"])
def test_paper_model_is_equations_1_to_7(name):
    model = random_model(name, logit_scale=2, batch_clicks=12)
    session = [2, 17, 2, 8, 25]
    expected = [reference.tailnet(model, session[:t]) for t in range(1, 5)]
    assert_allclose(np.exp(model(np.array([session[:4]]))["scores"][0]), expected[-1], rtol=1e-4)

    [batch] = model.dataset(log_of([[f"i{n}" for n in session]]))
    total = model.batch_loss(batch, training=False) * batch["items"].shape.num_elements()
    assert_allclose(total, sum(map(reference.loss, expected, session[1:], strict=True)), rtol=1e-4)


@BOTH
@given(items=ITEMS, starts=STARTS)
def test_packed_pass_scores_each_prefix_as_if_alone(name, items, starts):
    packed, alone = scorers(name)
    scores = packed(items, starts)
    for t in range(6):
        prefix = items[session_start(starts, t) : t + 1]
        assert_allclose(scores[t], alone(prefix), atol=2e-4)
        assert_allclose(scores[t], alone([-1, -1, *prefix]), atol=2e-4)
    assert_allclose(np.exp(scores).sum(axis=1), 1, atol=1e-4)


@BOTH
@given(items=ITEMS, others=ITEMS, starts=STARTS, t=st.integers(0, 5))
def test_nothing_leaks_from_a_later_click_or_another_session(name, items, others, starts, t):
    packed, _ = scorers(name)
    first = session_start(starts, t)
    changed = others[:first] + items[first : t + 1] + others[t + 1 :]
    assert_array_equal(packed(items, starts)[t], packed(changed, starts)[t])


@pytest.mark.parametrize(
    "settings",
    [{}, {"repeat_pointer": False}, {"preference": False}, {"rectification": "scale"}],
)
def test_sampling_the_whole_catalogue_gives_the_full_softmax(settings):
    sampled = random_model("tailnet", **settings)
    full = random_model("tailnet", loss="softmax", **settings)
    clicks = np.random.default_rng(0).integers(3, 9, size=(20, 5))
    batch = next(iter(sampled.dataset(log_of([f"i{n}" for n in row] for row in clicks))))
    assert_allclose(sampled.batch_loss(batch, False), full.batch_loss(batch, False), rtol=1e-5)


def test_the_temperature_divides_the_logits_except_in_training():
    warm, plain, halved = (
        random_model("tailnet", logit_scale=scale, temperature=temperature, dropout=0)
        for scale, temperature in [(4, 2), (4, 1), (2, 1)]
    )
    history, batch = np.array([[2, 17, 8]]), next(iter(warm.dataset(ring_log(items=30))))
    assert_allclose(warm(history)["scores"], halved(history)["scores"], atol=1e-5)
    assert_allclose(warm.batch_loss(batch, True), plain.batch_loss(batch, True), rtol=1e-5)


def test_sampled_loss_is_close_to_the_full_one():
    vocabulary, log = vocabulary_of(400, 80), ring_log(items=400)
    sampled = random_model("tailnet", vocabulary, negatives=128, logit_scale=2)
    full = random_model("tailnet", vocabulary, loss="softmax", logit_scale=2)
    batches = list(sampled.dataset(log))
    losses = [np.mean([m.batch_loss(b, False) for b in batches]) for m in (sampled, full)]
    assert losses[0] == pytest.approx(losses[1], abs=0.05)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40), st.integers(1, 12))
def test_packing_places_each_example_once_and_in_order(lengths, row_length):
    lengths = np.array(lengths)
    firsts = np.cumsum(lengths) - lengths
    places, starts = pack(firsts, lengths, row_length, seed=0)
    expected = {
        first + step: step % row_length == 0
        for first, length in zip(firsts, lengths, strict=True)
        for step in range(length - 1)
    }
    assert sorted(places[places >= 0]) == list(expected)
    assert dict(zip(places[places >= 0], starts[places >= 0], strict=True)) == expected
    assert starts[:, 0].all()
    assert np.all(np.diff(places)[~starts[:, 1:]] == 1)


def test_packing_leaves_little_padding():
    lengths = 1 + np.random.default_rng(0).geometric(0.25, 5000)
    places, _ = pack(np.cumsum(lengths) - lengths, lengths, 20, seed=0)
    assert np.mean(places < 0) < 0.01


@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=60), st.integers(2, 70), st.integers())
def test_a_draw_is_distinct_and_head_first(counts, size, random):
    head_size = max(len(counts) // 5, 1)
    ids = list(map(str, range(len(counts))))
    sampler = NegativeSampler(Vocabulary(ids, sorted(counts)[::-1], head_size), size)
    drawn = sampler.draw(random % 2**62)[0].numpy()
    assert len(drawn) == min(size, len(counts))
    assert np.all(np.diff(drawn) > 0)
    assert drawn[-1] < len(counts)
    assert np.sum(drawn < head_size) == sampler.head_size


def test_items_are_drawn_as_often_as_the_correction_assumes():
    vocabulary = vocabulary_of(100, 20)
    sampler = NegativeSampler(vocabulary, 24)
    drawn = np.concatenate([sampler.draw(random)[0] for random in range(0, 2**20, 2**11)])
    chances = np.exp(sampler.log_chances)
    assert_allclose(np.bincount(drawn, minlength=100) / 512, chances, atol=0.003)
    tail = np.sqrt(vocabulary.counts[20:])
    assert_allclose(chances[20:], 12 * tail / tail.sum(), atol=1e-3)


def test_each_epoch_has_every_example_in_a_new_order():
    log = ring_log()
    model = TailNet.for_log(log, negatives=16)
    dataset = model.dataset(log)
    epochs = [
        {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        for batches in (list(dataset), list(dataset))
    ]
    for key in ("items", "negatives"):
        assert not np.array_equal(epochs[0][key], epochs[1][key])
    expected = log.assign(next=log.groupby("session_id")["item_id"].shift(-1)).dropna()
    for epoch in epochs:
        pairs = (
            model.vocabulary.ids[epoch[key][epoch["weights"] > 0]] for key in ("items", "targets")
        )
        assert sorted(zip(*pairs, strict=True)) == sorted(
            zip(expected["item_id"], expected["next"], strict=True)
        )


def test_the_step_is_compiled_once_with_xla():
    log = ring_log()
    model = TailNet.for_log(log)
    shapes, batch_loss = [], model.batch_loss

    def spy(batch, training):
        assert tf.__internal__.get_enclosing_xla_context() is not None
        shapes.append(batch["items"].shape)
        return batch_loss(batch, training)

    model.batch_loss = spy
    model.fit(log, epochs=2, verbose=0)
    [shape] = shapes
    assert shape.is_fully_defined()


def test_adam_sees_one_summed_gradient_for_a_repeated_item():
    model = random_model("tailnet-paper", dropout=0)
    [batch] = model.dataset(log_of([["i1", "i1", "i1", "i1", "i2"]]))
    before = model.embeddings.numpy()
    model.compile(keras.optimizers.Adam(0.01, epsilon=1e-12), jit_compile=False)
    model.train_step(batch)
    # Adam's first step moves a weight by exactly the learning rate.
    assert_allclose(np.abs(model.embeddings.numpy() - before)[1], 0.01, rtol=1e-3)


def test_products_has_the_gradient_of_a_matrix_product():
    rng = np.random.default_rng(0)
    queries, vectors, upstream = (rng.normal(size=s) for s in [(2, 3, 4), (5, 4), (2, 3, 5)])
    inputs = [tf.Variable(queries), tf.Variable(vectors)]
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(products(*inputs) * upstream)
    of_queries, of_vectors = tape.gradient(total, inputs)
    assert_allclose(of_queries, upstream @ vectors, rtol=1e-5)
    assert_allclose(of_vectors, np.einsum("rtn,rtd->nd", upstream, queries), rtol=1e-5)
