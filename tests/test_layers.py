import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from helpers import randomize
from tfrec_tail import (
    AttentionPooling,
    PreferenceMechanism,
    Rectification,
    RepeatEncoder,
    RepeatPointer,
    SessionGRU,
    SummedCrossEntropy,
    TailEncoder,
    TailNetEncoder,
)

RNG = np.random.default_rng(0)
STATES = RNG.normal(size=(2, 7, 5)).astype("float32")
ITEMS = np.array([[3, 1, 3, 3, 2, 4, 1], [0, 1, 2, 3, 4, 5, 0]], "int32")
IS_TAIL = ITEMS >= 2
CLOSE = {"atol": 2e-5, "rtol": 1e-4}


def randomized_output(layer, *inputs):
    layer(*inputs)
    return randomize(layer)(*inputs).numpy()


def every_prefix(equation, *inputs):
    return [[equation(*(x[row, : t + 1] for x in inputs)) for t in range(7)] for row in range(2)]


def test_gru_is_equation_1():
    layer = SessionGRU(4)
    actual = randomized_output(layer, STATES)
    assert_allclose(actual, [reference.gru(layer, row) for row in STATES], **CLOSE)


@pytest.mark.parametrize("learned", [False, True])
def test_tail_encoder_starts_as_equation_2(learned):
    layer = TailEncoder(learned)
    expected = list(map(reference.tail_encoding, STATES, IS_TAIL, strict=True))
    assert_allclose(layer(STATES, IS_TAIL), expected, **CLOSE)
    assert len(layer.trainable_weights) == 2 * learned


def test_learned_tail_vectors_are_added():
    layer = TailEncoder(learned=True)
    actual = randomized_output(layer, STATES, IS_TAIL)
    added = np.where(IS_TAIL[..., None], layer.tail_vector.numpy(), layer.head_vector.numpy())
    assert_allclose(actual, STATES + added, **CLOSE)


def test_preference_is_equations_3_and_4():
    layer = PreferenceMechanism(3)
    actual = randomized_output(layer, STATES, IS_TAIL)
    expected = every_prefix(lambda *x: reference.factors(layer, *x), STATES, IS_TAIL)
    assert_allclose(actual, expected, **CLOSE)


@pytest.mark.parametrize("options", [{}, {"normalize": True, "max_distance": 3}])
def test_pooling_is_equation_5(options):
    layer = AttentionPooling(3, **options)
    actual = randomized_output(layer, STATES)
    assert_allclose(actual, every_prefix(lambda v: reference.pooling(layer, v), STATES), **CLOSE)


@pytest.mark.parametrize("form", ["scale", "shift"])
def test_rectifying_the_query_is_equation_6(form):
    vectors = RNG.normal(size=(9, 5)).astype("float32")
    factors = RNG.dirichlet([1, 1], size=(2, 7)).astype("float32")
    c, r = STATES @ vectors.T, factors[..., [0, 0, 1, 1, 1, 1, 1, 1, 1]]
    expected = c * r if form == "scale" else c + np.log(r)

    layer = Rectification(form)
    for training in (False, True):
        actual = layer(STATES, factors, vectors, head_size=2, training=training)
        assert_allclose(actual, expected, **CLOSE)
    paired = layer.paired(STATES, factors, vectors[ITEMS], IS_TAIL)
    assert_allclose(paired, np.take_along_axis(expected, ITEMS[..., None], -1)[..., 0], **CLOSE)


def test_loss_is_equation_7():
    logits, targets = STATES[0] * 3, ITEMS[0]
    expected = list(
        map(reference.loss, map(reference.softmax, logits.astype(float)), targets, strict=True)
    )
    assert_allclose(SummedCrossEntropy(reduction=None)(targets, logits), expected, rtol=1e-3)


def test_loss_is_finite_when_sure_and_wrong():
    assert np.isfinite(SummedCrossEntropy()(np.array([0]), np.array([[-200.0, 200.0]])))


def test_repeat_encoder_tells_the_gap():
    layer = RepeatEncoder()
    actual = randomized_output(layer, STATES, ITEMS)
    first, new = 0, 5
    kinds = [[first, new, 2, 1, new, new, 4], [first, new, new, new, new, new, 4]]
    assert_allclose(actual, STATES + layer.vectors.numpy()[kinds], **CLOSE)


def test_repeat_pointer_against_numpy():
    layer = RepeatPointer(3, max_distance=4)
    query, embedded = STATES[:, ::-1].copy(), STATES**2
    actual = randomized_output(layer, STATES, query, embedded, ITEMS)

    def expected(states, query, embedded, items):
        counts = [np.sum(items[: i + 1] == item) for i, item in enumerate(items)]
        keys = np.hstack([states, embedded, np.eye(7)[np.array(counts) - 1]])
        back = reference.attention(layer.scores, states[-1], keys)
        back += layer.affinity.numpy() * embedded @ query[-1]
        leave = np.r_[states[-1], query[-1]] @ layer.leave.kernel.numpy() + layer.leave.bias.numpy()
        return reference.softmax(np.r_[back, np.full(7 - len(items), -np.inf), leave])

    assert_allclose(actual, every_prefix(expected, STATES, query, embedded, ITEMS), **CLOSE)


FACTORS = np.full((2, 7, 2), [0.3, 0.7], "float32")
CALLS = {
    "gru": (lambda: SessionGRU(4), [STATES]),
    "gru with starts": (lambda: SessionGRU(4), [STATES, np.zeros((2, 7), bool)]),
    "tail encoder": (lambda: TailEncoder(learned=True), [STATES, IS_TAIL]),
    "pooling": (lambda: AttentionPooling(3, normalize=True, max_distance=2), [STATES]),
    "pooling values": (lambda: AttentionPooling(3), [STATES, STATES[..., :2]]),
    "preference": (lambda: PreferenceMechanism(3, True, True), [STATES, IS_TAIL]),
    "repeat encoder": (RepeatEncoder, [STATES, ITEMS]),
    "repeat pointer": (lambda: RepeatPointer(3, 4), [STATES, STATES, STATES, ITEMS]),
    "encoder": (lambda: TailNetEncoder(4, 3, True, 2, True, True, 0.1), [STATES, ITEMS]),
}


@pytest.mark.parametrize("name", CALLS)
def test_layer_survives_saving(name, tmp_path):
    make, arrays = CALLS[name]
    inputs = [keras.Input(x.shape[1:], dtype=x.dtype.name) for x in arrays]
    model = randomize(keras.Model(inputs, make()(*inputs)))
    model.save(tmp_path / "layer.keras")
    loaded = keras.saving.load_model(tmp_path / "layer.keras")
    for before, after in zip(
        *(keras.tree.flatten(m(arrays)) for m in (model, loaded)), strict=True
    ):
        assert_allclose(after, before)


def test_rectification_survives_saving(tmp_path):
    inputs = [keras.Input((5,)), keras.Input((2,)), keras.Input(batch_shape=(7, 5))]
    model = keras.Model(inputs, Rectification("shift")(*inputs, head_size=2))
    model.save(tmp_path / "layer.keras")
    arrays = [STATES[0], FACTORS[0], STATES[1]]
    assert_allclose(keras.saving.load_model(tmp_path / "layer.keras")(arrays), model(arrays))


@pytest.mark.parametrize("name", CALLS)
def test_masked_padding_changes_nothing(name):
    make, arrays = CALLS[name]
    layer = make()
    layer(*arrays)
    randomize(layer)
    padded = keras.layers.Masking()(np.where(np.arange(7)[:, None] < 3, 0, STATES))
    masked = keras.tree.flatten(layer(padded, *arrays[1:]))[-1][:, 3:]
    alone = keras.tree.flatten(layer(*(x[:, 3:] for x in arrays)))[-1]
    assert_allclose(masked[..., -alone.shape[-1] :], alone, **CLOSE)


def test_rectification_passes_a_mask_on():
    padded = keras.layers.Masking()(np.where(np.arange(7)[:, None] < 3, 0, STATES))
    logits = Rectification()(padded, FACTORS, STATES[0], head_size=2)
    assert_allclose(
        keras.layers.GlobalAveragePooling1D()(logits), np.mean(logits[:, 3:], 1), **CLOSE
    )


@pytest.mark.parametrize("name", ["pooling", "pooling values", "preference", "encoder"])
def test_last_only_is_the_last_prefix(name):
    make, arrays = CALLS[name]
    layer = make()
    layer(*arrays)
    every, last = (
        keras.tree.flatten(randomize(layer)(*arrays, last_only=only))[-1] for only in (False, True)
    )
    assert_allclose(last, every[:, -1:], **CLOSE)
    inputs = [keras.Input(batch_shape=x.shape, dtype=x.dtype.name) for x in arrays]
    assert keras.tree.flatten(layer(*inputs, last_only=True))[-1].shape == last.shape
    with pytest.raises(ValueError, match="takes no mask"):
        layer(keras.layers.Masking()(STATES), *arrays[1:], last_only=True)


@pytest.mark.parametrize("name", CALLS)
def test_a_frozen_layer_is_rebuilt_frozen(name):
    make, arrays = CALLS[name]
    layer = make()
    layer = type(layer).from_config(layer.get_config() | {"trainable": False})
    layer(*arrays)
    assert not any(weight.trainable for weight in layer.weights)
    layer.trainable = True
    assert layer.trainable_weights
