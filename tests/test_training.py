import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console

from helpers import NEURAL, log_of, random_model, ring_log
from tfrec_cli.models import MODELS
from tfrec_core import Popularity, Sessions, TfrecError, Vocabulary, evaluate, train
from tfrec_core.training import fit_until_best
from tfrec_tail import TailNet

QUIET = Console(quiet=True)
QUICK = {"dim": 16, "units": 16, "attention_units": 4, "max_length": 5}


@pytest.mark.parametrize("name", NEURAL)
def test_every_model_learns_a_planted_pattern(name):
    model_class, preset = MODELS[name].load()
    model = model_class.for_log(ring_log(), **preset | QUICK | {"learning_rate": 0.02})
    model.fit(ring_log(), epochs=20, verbose=0)
    assert evaluate(model, ring_log(seed=1), k=5)["recall@5"] > (0.6 if model.head_quota else 0.95)


def test_it_is_an_ordinary_keras_model(tmp_path):
    log = ring_log()
    model = TailNet.for_log(log, **QUICK)
    model.compile(keras.optimizers.Adam(0.01))
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    first = model.fit(
        log, epochs=2, validation_data=ring_log(seed=1), callbacks=[checkpoint], verbose=0
    )
    assert first.history["val_loss"][1] < first.history["val_loss"][0]

    loaded = keras.saving.load_model(tmp_path / "model.keras")
    pd.testing.assert_frame_equal(loaded.recommend([["i3"]]), model.recommend([["i3"]]))
    assert loaded.optimizer.iterations.numpy() == model.optimizer.iterations.numpy()
    assert loaded.fit(log, verbose=0).history["loss"][0] < first.history["loss"][-1]


def test_training_stops_when_validation_does_and_keeps_the_best_epoch():
    sessions = Sessions.read(ring_log())
    model = TailNet.for_log(sessions, **QUICK)
    scores, weights = iter([0.1, 0.3, 0.2, 0.4, *[0.35] * 50]), []

    def measure():
        weights.append(model.embeddings.numpy())
        return {"recall@20": next(scores)}

    history, best_epoch = fit_until_best(model, sessions, measure, None, QUIET)
    assert (best_epoch, len(history)) == (4, 9)
    assert_array_equal(model.embeddings.numpy(), weights[3])


def test_a_seed_repeats_a_run():
    def embeddings(seed):
        run = train(
            TailNet, ring_log(), ring_log(), settings=QUICK, epochs=2, seed=seed, console=QUIET
        )
        return run.model.embeddings.numpy()

    first = embeddings(7)
    assert_array_equal(first, embeddings(7))
    assert not np.allclose(first, embeddings(8))


def test_the_newest_clicks_are_tested_unseen_and_then_learned():
    newest = log_of([["fresh", "novel"]] * 90).assign(session_id=lambda t: t.session_id + 1000)
    log = pd.concat([ring_log(sessions=270), newest])
    run = train(TailNet, log, settings=QUICK | {"learning_rate": 0.03}, epochs=3, console=QUIET)
    assert run.metrics["validation"]["recall@20"] > 0.95
    assert run.metrics["test"]["recall@20"] < 0.2
    assert not run.metrics["protocol"]["test_is_of_exported_model"]
    assert run.model.recommend([["fresh"], ["i7"]], k=1)["item_id"].tolist() == ["novel", "i8"]


def test_a_separate_test_log_changes_nothing_else():
    runs = [train(Popularity, ring_log(), ring_log(items=n), console=QUIET) for n in (60, 90)]
    assert runs[0].metrics["validation"] == runs[1].metrics["validation"]
    assert runs[0].model.get_config()["vocabulary"] == runs[1].model.get_config()["vocabulary"]
    assert runs[1].metrics["test"] == evaluate(runs[1].model, ring_log(items=90))


@pytest.mark.parametrize("name", ["tailnet", "tailnet-paper"])
def test_items_keep_their_vectors_in_a_new_vocabulary(name):
    model = random_model(name)
    copy = model.with_vocabulary(Vocabulary(["i9", "new", "i2"], [3, 2, 1], 1))
    for new, old in zip(copy.item_tables(), model.item_tables(), strict=True):
        assert_array_equal(new.numpy()[[0, 2]], old.numpy()[[9, 2]])
    assert_allclose(copy.encoder.gru.input_kernel, model.encoder.gru.input_kernel)


def test_a_non_finite_loss_stops_the_run():
    with pytest.raises(TfrecError, match=r"loss became (nan|inf).*learning_rate"):
        train(TailNet, ring_log(), settings=QUICK | {"learning_rate": 1e38}, console=QUIET)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"dims": 3}, "no setting 'dims'.* dim,"), ({"dropout": "lots"}, "dropout=lots is not")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(TfrecError, match=message):
        TailNet.for_log(ring_log(), **settings)
