"""A `.keras` file of format version 1 must keep its meaning."""

import io
import json
import zipfile
import zlib

import h5py
import keras
import numpy as np
import pytest

from helpers import random_model
from tfrec_tail.config import UNAIDED


def with_weights_set_by_name(source, target):
    """Copy a file, drawing each weight from its stored name. A renamed weight changes value."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        weights = io.BytesIO(old.read("model.weights.h5"))

        def redraw(name, node):
            if isinstance(node, h5py.Dataset):
                random = np.random.RandomState(zlib.crc32(name.encode()))
                if node.dtype.kind == "i":
                    node[...] = random.randint(30, size=node.shape)
                else:
                    values = random.normal(0, 0.3, node.shape)
                    node[...] = values if node.ndim or "item_path" not in name else abs(values)

        with h5py.File(weights, "r+") as file:
            file.visititems(redraw)
        new.writestr("model.weights.h5", weights.getvalue())
        new.writestr("metadata.json", old.read("metadata.json"))
        stored = json.loads(old.read("config.json"))
        config = stored["config"]
        del config["boost_rule"], config["tail_boost"]  # Releases before 0.5 wrote neither.
        if stored["registered_name"] == "tfrec>TailNet":  # Release 0.1 wrote none of these.
            del config["trend"], config["transition_share"]
            del config["placing"], config["item_rate"], config["temperature"]
            del config["supervision"], config["weight_decay"]
            del config["task"], config["min_rating"], config["vocabulary"]["histories"]
        elif "dim" in config:
            del config["negatives"]  # No autoencoder had it before 0.6.
        new.writestr("config.json", json.dumps(stored))
        return stored


@pytest.mark.parametrize(
    ("name", "stored_class", "scores_in_version_1"),
    [
        ("tailnet", "TailNet", [-8.464, -0.49, -2.544, -7.074]),
        ("tailnet-paper", "TailNet", [-2.89, -2.799, -2.208, -2.788]),
        ("vae", "VAE", [-0.73, -1.051, -2.372, -3.836]),
        ("cdae", "CDAE", [-0.625, -0.985, -2.309, -3.776]),
        ("cslim", "CSLIM", [-12.154, -2.245, -12.936, -0.999]),
    ],
)
def test_stored_weights_keep_their_names_and_meaning(
    name, stored_class, scores_in_version_1, tmp_path
):
    older = UNAIDED if name == "tailnet" else {}
    random_model(name, boost_rule="uniform", **older).save(tmp_path / "saved.keras")
    config = with_weights_set_by_name(tmp_path / "saved.keras", tmp_path / "pinned.keras")
    assert config["registered_name"] == f"tfrec>{stored_class}"
    model = keras.saving.load_model(tmp_path / "pinned.keras")
    assert model.excludes_seen() == (stored_class != "TailNet")
    assert (model.config.boost_rule, model.config.tail_boost) == ("uniform", 0)
    if stored_class == "TailNet":
        assert (model.config.placing, model.default_optimizer().row_rate) == (False, 1)
    scores = model(np.array([[2, 17, 2, 8]]))["scores"][0].numpy()[[0, 2, 8, 29]]
    assert scores.tolist() == pytest.approx(scores_in_version_1, abs=2e-3)
