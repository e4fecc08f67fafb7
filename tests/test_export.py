"""What an export does beside the contract: its defaults, its checks and its configs."""

import re

import duckdb
import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from helpers import ROOT, random_model, vocabulary_of
from tfrec_core import Popularity, TfrecError, Vocabulary
from tfrec_core.reading.items import read_ids
from tfrec_export import Runtime, export_saved_model, make_example, signatures
from tfrec_export.signatures import Signatures
from tfrec_export.wire import DEFAULT_NAME, reply_table
from tfrec_tail.session_model import SessionModel

STOCK = ["i1", "i2", "i5", "i9", "i20", "i21"]


@pytest.fixture(scope="module")
def model():
    return random_model("fpmc")


@pytest.fixture(scope="module")
def shop(model, tmp_path_factory):
    options = {"k": 4, "tail_boost": 2, "exclude_seen": True, "allow": [*STOCK, "gone", "i0"]}
    options["exclude"] = ["i0"]
    return Runtime(export_saved_model(model, tmp_path_factory.mktemp("shop"), **options))


def items_of(reply):
    return reply_table(reply)["item_id"].tolist()


def test_a_silent_request_gets_the_defaults(model, shop):
    history = ["i9", "i3"]
    expected = model.recommend([history], 4, 2, allow=STOCK, exclude_seen=True)["item_id"].tolist()
    assert items_of(shop.predict("serving_default", [history])) == expected
    assert items_of(shop.predict("recommend", [make_example(history)])) == expected
    assert items_of(shop.predict("serving_default", [["new"]])) == ["i9", "i1", "i20", "i2"]
    assert set(items_of(shop.predict("similar_items", ["i9"]))) < set(STOCK) - {"i9"}


def test_a_request_replaces_only_the_defaults_that_it_names(shop):
    requests = [
        make_example(["i9"], k=30, exclude_seen=False),
        make_example(["i9"], allow=["i9", "i3"]),
        make_example(["i9"], k=30, exclude=["i1"]),
    ]
    table = reply_table(shop.predict("recommend", requests))
    lists = table.groupby("history")["item_id"].apply(set).tolist()
    assert lists == [set(STOCK), {"i3"}, set(STOCK) - {"i1", "i9"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "1 or more"),
        ({"k": 10_001}, "at most 10,000"),
        ({"tail_boost": np.inf}, "tail_boost is inf"),
        ({"allow": ["1", "2"]}, "knows none of the 2"),
        ({"allow": ["i1"], "exclude": ["i1"]}, "Every item is excluded"),
        ({"allow": "i1"}, "flat list"),
    ],
)
def test_useless_defaults_are_refused(model, options, message, tmp_path):
    with pytest.raises(TfrecError, match=message):
        export_saved_model(model, tmp_path, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ("scores", lambda scores: scores + 0.1),
        ("items", lambda items: items + "x"),
        ("is_tail", tf.logical_not),
        ("count", tf.zeros_like),
        ("unknown", tf.zeros_like),
    ],
)
def test_an_export_that_answers_differently_never_appears(output, fault, tmp_path, monkeypatch):
    def reply(*arguments, right=Signatures._reply):
        outputs = right(*arguments)
        return outputs | {output: fault(outputs[output])}

    monkeypatch.setattr(Signatures, "_reply", reply)
    with pytest.raises(TfrecError, match="does not answer as the Keras model"):
        export_saved_model(Popularity(vocabulary_of()), tmp_path, k=1)
    assert not list(tmp_path.iterdir())


def test_an_export_that_could_list_withdrawn_stock_never_appears(tmp_path, monkeypatch):
    monkeypatch.setattr(signatures, "replace", lambda ranker, allowed: ranker)
    with pytest.raises(TfrecError, match="does not answer as the Keras model"):
        export_saved_model(Popularity(vocabulary_of()), tmp_path, k=2, allow=["i0", "i1", "i2"])


def test_an_encoder_needs_only_its_three_inputs(tmp_path):
    class Echo(keras.layers.Layer):
        def call(self, embedded, items, starts):
            return embedded, embedded

        def compute_output_shape(self, embedded_shape):
            return embedded_shape, embedded_shape

    class LastClick(SessionModel):
        def make_encoder(self):
            return Echo()

    model = LastClick(vocabulary_of(), repeat_pointer=False, preference=False)
    reply = Runtime(export_saved_model(model, tmp_path)).predict("serving_default", [["i1", "i7"]])
    assert items_of(reply)[0] == "i7"


def test_broken_weights_are_not_exported(tmp_path):
    model = random_model("dae")
    model.item_bias.assign(np.full(30, np.nan))
    with pytest.raises(TfrecError, match="not finite"):
        export_saved_model(model, tmp_path)


@pytest.mark.thorough
def test_large_weights_stay_out_of_the_graph(tmp_path):
    vocabulary = Vocabulary([f"i{n}" for n in range(9000)], [1] * 9000, 1800)
    version = export_saved_model(random_model("vae", vocabulary, dim=64), tmp_path)
    assert (version / "saved_model.pb").stat().st_size < 9000 * 64 * 4
    loaded = tf.saved_model.load(version)
    assert loaded.signatures["recommend"](tf.constant([make_example(["i1"])]))["count"] == 20


def test_ids_come_back_exactly_and_versions_count_up(tmp_path):
    ids = ["007", "7", "7.0", "NA", "[UNK]", "1234567890123456789", "thé 茶", " a,b\n"]
    (tmp_path / "9").mkdir()
    version = export_saved_model(Popularity(Vocabulary(ids, [1] * 8, 2)), tmp_path)
    assert version == tmp_path / "10"
    reply = Runtime(version).predict("serving_default", [["7"]])
    assert reply["items"].shape == (1, 20)
    assert items_of(reply) == ids  # ties keep the vocabulary's order


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "007\nTea, green\nNA"),
        ("a", "\ufeff007 \r\n\r\nTea, green\r\nNA\r\n007\r\n"),
        ("a.csv", '007\n"Tea, green"\n\nNA\n'),
        ("a.csv", '\ufeffSKU\r\n007\r\n"Tea, green"\r\nNA\r\n'),
        ("a.csv", "price;Item ID\n1;007\n2;Tea, green\n3;\n4;NA\n"),
        ("a.csv", 'Stock,\nrow,item_id\n1,007\n2,"Tea, green"\n3,NA\n'),
        ("a.parquet", None),
    ],
)
def test_a_list_of_ids_as_people_save_it(name, text, tmp_path):
    ids = ["007", "Tea, green", "NA"]
    if text:
        (tmp_path / name).write_bytes(text.encode())
    else:
        duckdb.from_df(pd.DataFrame({"item_id": ids})).write_parquet(str(tmp_path / name))
    assert read_ids(tmp_path / name) == ids


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"\n \n", "has no ids"),
        ("a.txt", "th\xe9".encode("latin-1"), "not UTF-8"),
        ("a.csv", b"code,price\n7,1\n", "--item-column"),
    ],
)
def test_an_unclear_list_of_ids_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TfrecError, match=message):
        read_ids(tmp_path / name)


def test_the_configs_fit_tf_serving_and_each_other():
    models = (ROOT / "export/models.config").read_text()
    [plain] = text_format.Parse(models, ModelServerConfig()).model_config_list.config
    with_labels = re.sub(r"# (model_version_policy|version_labels)", r"\1", models)
    [labelled] = text_format.Parse(with_labels, ModelServerConfig()).model_config_list.config
    assert set(labelled.version_labels.values()) == {
        *labelled.model_version_policy.specific.versions
    }
    assert len(labelled.version_labels) == 2

    service = yaml.safe_load((ROOT / "export/compose.yaml").read_text())["services"]["tfrec"]
    assert (plain.name, plain.base_path) == (DEFAULT_NAME, service["volumes"][0]["target"])
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    configs = set(re.findall(r"/config/([\w.]+)", service["command"]))
    assert configs == {path.name for path in ROOT.glob("export/*.config")}
