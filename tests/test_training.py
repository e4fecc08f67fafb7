import io
import re

import keras
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console

from helpers import each_of, log_of, random_model, ring_log
from tfrec_cli.models import MODELS
from tfrec_core import Sessions, TfrecError, Vocabulary, evaluate, train
from tfrec_core.callbacks import ProgressBar
from tfrec_core.training import fit_until_best
from tfrec_tail import FPMC, TailNet

TAILNETS = [name for name in MODELS if name.startswith("tailnet")]
QUIET = Console(quiet=True)
QUICK = {"dim": 16, "units": 16, "attention_units": 4, "max_length": 5}


@pytest.mark.parametrize("name", each_of(TAILNETS, "tailnet"))
def test_every_tailnet_learns_a_planted_pattern(name):
    model_class, preset = MODELS[name].load()
    model = model_class.for_log(ring_log(), **preset | QUICK | {"learning_rate": 0.02})
    model.fit(ring_log(), epochs=20, verbose=0)
    assert evaluate(model, ring_log(seed=1), k=5)["recall@5"] > (0.6 if model.head_quota else 0.95)


def test_it_is_an_ordinary_keras_model(tmp_path):
    log, newer = ring_log(), ring_log(seed=1)
    model = TailNet.for_log(log, **QUICK)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    stop = keras.callbacks.EarlyStopping(min_delta=99)
    validation = model.dataset(newer).cache()
    first = model.fit(
        log, epochs=9, validation_data=validation, callbacks=[checkpoint, stop], verbose=0
    )
    assert first.epoch == [0, 1]
    # What was validated, what was saved and what is returned are the same averaged weights.
    assert model.evaluate(validation, verbose=0) == pytest.approx(
        first.history["val_loss"][1], 1e-4
    )
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    pd.testing.assert_frame_equal(loaded.recommend([["i3"]]), model.recommend([["i3"]]))

    assert loaded.optimizer.iterations.numpy() == model.optimizer.iterations.numpy()
    assert loaded.fit(log, verbose=0).history["loss"][0] < first.history["loss"][-1]


def test_keras_options_that_would_do_nothing_are_refused():
    model = random_model("tailnet")
    with pytest.raises(TfrecError, match="no loss or metrics"):
        model.compile("adam", loss="mse")
    with pytest.raises(TfrecError, match="no batch_size"):
        model.fit(ring_log(), batch_size=7)


def test_training_stops_when_validation_does_and_keeps_the_best_epoch():
    sessions = Sessions.read(ring_log())
    model = FPMC.for_log(sessions, dim=4)
    scores, weights = iter([0.1, 0.3, 0.2, 0.4, 0.4001, *[0.35] * 50]), []

    def measure():
        weights.append(model.embeddings.numpy())
        return {"recall@20": next(scores)}

    history, best_epoch = fit_until_best(model, sessions, measure, None, QUIET)
    assert (best_epoch, len(history)) == (5, 9)
    assert_array_equal(model.embeddings.numpy(), weights[4])


@pytest.mark.thorough
def test_the_seed_decides_a_run_and_the_test_log_has_no_say():
    def run(seed, test):
        settings = {"dim": 16, "max_length": 5, "dropout": 0.2, "negatives": 24}
        return train(FPMC, ring_log(), test, settings=settings, epochs=2, seed=seed, console=QUIET)

    other_log = log_of([["i5", "i3", "new", "i1"]] * 50)
    first, again, reseeded = run(7, ring_log()), run(7, other_log), run(8, ring_log())
    assert_array_equal(first.model.embeddings.numpy(), again.model.embeddings.numpy())
    for key in ("history", "best_epoch", "validation"):
        assert first.metrics[key] == again.metrics[key]
    assert again.metrics["test"] == evaluate(again.model, other_log) != first.metrics["test"]
    assert again.metrics["data"]["test_targets_unknown"] == 50
    assert first.metrics["history"] != reseeded.metrics["history"]


def test_the_newest_clicks_are_tested_unseen_and_then_learned():
    newest = log_of([["fresh", "novel"]] * 90).assign(session_id=lambda t: t.session_id + 1000)
    log = pd.concat([ring_log(sessions=270), newest])
    run = train(FPMC, log, settings={"dim": 16, "learning_rate": 0.05}, epochs=4, console=QUIET)
    assert run.metrics["validation"]["recall@20"] > 0.95
    assert run.metrics["test"]["recall@20"] < 0.2
    assert not run.metrics["protocol"]["test_is_of_exported_model"]
    assert run.model.recommend([["fresh"], ["i7"]], k=1)["item_id"].tolist() == ["novel", "i8"]


@pytest.mark.parametrize("name", ["tailnet", "tailnet-paper"])
def test_items_keep_their_vectors_in_a_new_vocabulary(name):
    model = random_model(name)
    copy = model.with_vocabulary(Vocabulary(["i9", "new", "i2"], [3, 2, 1], 1))
    for new, old in zip(copy.item_tables(), model.item_tables(), strict=True):
        assert_array_equal(new.numpy()[[0, 2]], old.numpy()[[9, 2]])
    assert_allclose(copy.encoder.gru.input_kernel, model.encoder.gru.input_kernel)


def test_a_terminal_gets_a_bar_with_an_eta():
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, _environ={})
    progress = ProgressBar(console, "Epoch {}")
    progress.set_params({"steps": 10})
    with progress.bar:
        progress.on_epoch_begin(0)
        for step in range(3):
            progress.on_train_batch_end(step)
        progress.bar.refresh()
    assert re.search(r"Epoch 1.*ETA.*0:00:\d\d", screen.getvalue())


def test_a_non_finite_loss_stops_the_run():
    with pytest.raises(TfrecError, match=r"loss became (nan|inf).*learning_rate"):
        train(FPMC, ring_log(), settings={"learning_rate": 1e38}, console=QUIET)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"dims": 3}, "no setting 'dims'.* dim,"), ({"dropout": "lots"}, "dropout=lots is not")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(TfrecError, match=message):
        TailNet.for_log(ring_log(), **settings)


def test_a_factor_that_has_fallen_to_nothing_is_pulled_back():
    model = random_model("tailnet-paper", dropout=0)
    model.preference.tail_encoder.head_vector.assign(model.preference.tail_encoder.tail_vector)
    model.preference.pooling.scores.w0.assign(0 * model.preference.pooling.scores.w0)
    batch = next(iter(model.dataset(ring_log())))

    def pull(weight):
        model.preference.w3.assign(0 * model.preference.w3 + weight)
        with tf.GradientTape() as tape:
            loss = model.batch_loss(batch, training=True)
        added = loss - model.batch_loss(batch, training=False)
        return float(added), float(tf.reduce_sum(tape.gradient(loss, model.preference.w3.value)))

    assert pull(0)[0] == pytest.approx(0, abs=1e-5)
    assert min(pull(5)) > 1
