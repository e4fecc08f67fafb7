"""Our models inside other people's. `test_docs.py` runs the examples of `docs/reuse.md` too."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from helpers import clubs_log, random_model, ring_log
from tfrec_core import HistoryEncoder, TfrecError, evaluate
from tfrec_export import Runtime
from tfrec_tail import TailNet
from tfrec_tail.config import UNCOUNTED
from tfrec_vae import VAE

HISTORIES = [["i1", "new", "i9"], ["i4"], []]
PADDED = HistoryEncoder.pad(HISTORIES)

GO_ON_TRAINING = """
import sys, keras, pandas, tfrec_tail, tfrec_vae

for name in sys.argv[1:]:
    model = keras.saving.load_model(f"{name}.keras")
    model.fit(pandas.read_csv(f"{name}.csv"), epochs=3, verbose=0)
    model.save(f"{name}.keras")
"""


@pytest.mark.thorough
def test_a_fresh_process_goes_on_training(tmp_path):
    logs, before = {TailNet: ring_log(), VAE: clubs_log()}, {}
    for kind, log in logs.items():
        model = kind.for_log(log, dim=8)
        model.fit(log, verbose=0)
        model.save(tmp_path / f"{kind.__name__}.keras")
        log.to_csv(tmp_path / f"{kind.__name__}.csv", index=False)
        before[kind] = (
            int(model.optimizer.iterations),
            model.evaluate(log, verbose=0, return_dict=True),
        )
    subprocess.run(
        [sys.executable, "-c", GO_ON_TRAINING, "TailNet", "VAE"], cwd=tmp_path, check=True
    )
    for kind, (steps, figures) in before.items():
        model = keras.saving.load_model(tmp_path / f"{kind.__name__}.keras")
        assert model.optimizer.iterations == 4 * steps
        assert model.evaluate(logs[kind], verbose=0, return_dict=True)["loss"] < figures["loss"]


@pytest.mark.parametrize("name", ["tailnet", "vae"])
def test_an_encoder_stays_frozen_through_training_saving_and_export(name, tmp_path):
    model, items = random_model(name), keras.Input((None,), dtype="string")
    own = keras.Model(items, keras.layers.Dense(1)(HistoryEncoder(model)(items)))
    own.save(tmp_path / "own.keras")
    own = keras.saving.load_model(tmp_path / "own.keras")
    own.compile("adam", "mse")
    assert list(own.fit(PADDED, np.ones(3), epochs=2, verbose=0).history) == ["loss"]
    assert_allclose(own.layers[1](PADDED), model.embed(HISTORIES), atol=1e-5)
    assert model.trainable_weights

    own.export(tmp_path / "export", verbose=False)
    [served] = Runtime(tmp_path / "export").predict("serve", PADDED.numpy()).values()
    assert_allclose(served, own(PADDED), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_a_trainable_encoder_changes_only_its_copy():
    model = random_model("tailnet")
    before, encoder = model.embed(HISTORIES), HistoryEncoder(model, trainable=True)
    own = keras.Sequential([keras.Input((None,), dtype="string"), encoder, keras.layers.Dense(1)])
    own.compile("sgd", "mse")
    own.fit(PADDED, np.ones(3), verbose=0)
    assert not np.allclose(encoder(PADDED), before, atol=1e-3)
    assert_allclose(model.embed(HISTORIES), before)


def test_an_encoder_skips_what_a_mask_hides():
    encoder = HistoryEncoder(random_model("dae"))
    masked = encoder(PADDED, mask=PADDED != "i9")
    assert_allclose(masked, encoder(encoder.pad([["i1"], ["i4"], []])), atol=1e-6)
    ragged = tf.ragged.constant([["i1"], ["i4"], []])
    assert_allclose(encoder(ragged), masked, atol=1e-6)
    with pytest.raises(TfrecError, match="no vectors"):
        HistoryEncoder(random_model("ease"))


def test_a_frozen_model_is_loaded_frozen(tmp_path):
    model = random_model("tailnet")
    model.trainable = False
    model.save(tmp_path / "frozen.keras")
    assert not any(w.trainable for w in keras.saving.load_model(tmp_path / "frozen.keras").weights)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("tailnet", UNCOUNTED | {"repeat_pointer": False}), ("tailnet-paper", {})],
)
def test_our_recall_is_that_of_factorized_top_k(name, settings):
    from tfrec_export.tfrs import QueryEncoder, candidates, tfrs

    log = ring_log(items=30)
    model = random_model(name, **settings)
    sessions = log.groupby("session_id")["item_id"].apply(list)
    histories, targets = zip(
        *((s[:t], s[t]) for s in sessions for t in range(1, len(s))), strict=True
    )
    metric = tfrs.metrics.FactorizedTopK(candidates(model, batch_size=7), ks=[5, 10, 20])
    metric.update_state(
        QueryEncoder(model)(HistoryEncoder.pad(histories)),
        model.item_vectors().loc[list(targets)].to_numpy(),
        true_candidate_ids=tf.constant(targets),
    )
    ours = [evaluate(model, log, k)[f"recall@{k}"] for k in (5, 10, 20)]
    assert 0 < ours[0] < ours[2] < 1
    assert_allclose(metric.result(), ours, atol=1e-6)


def test_a_saved_index_lists_what_the_network_does(tmp_path):
    from tfrec_export.tfrs import brute_force_index

    model = random_model("vae")
    index = brute_force_index(model, k=5)
    index(PADDED[:, :1])
    tf.saved_model.save(index, str(tmp_path))
    assert tf.saved_model.load(tmp_path)(PADDED)[1].shape == (3, 5)
    served = Runtime(tmp_path).predict("serving_default", PADDED.numpy())["output_2"]
    expected = model.parts()["variational_part"].recommend(HISTORIES, 5, exclude_seen=False)
    assert [item.decode() for item in served.ravel()] == expected["item_id"].tolist()
