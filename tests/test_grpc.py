"""The server and the client. `server` is TF Serving if that is on the PATH, and else our own."""

import json
import os
import shutil
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
import trustme
from grpc import StatusCode
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from helpers import random_model, serving, vocabulary_of
from tfrec_core import Popularity, TfrecError
from tfrec_export import Client, ServerError, export_saved_model, make_example
from tfrec_export.server import development_server
from tfrec_export.watching import NewestVersion
from tfrec_export.wire import read_tensor

HISTORIES = [["i1", "i9"], [], ["new", "i4"], ["i2"] * 10_000, ["i7"]]
ITEMS = tf.make_tensor_proto([["i1", "i9"]])
SHOP = {"name": "shop"}


@pytest.fixture(scope="module")
def model():
    return random_model("fpmc", preference=True)


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with serving(
        export_saved_model(model, tmp_path_factory.mktemp("base")).parent, "--name=shop"
    ) as at:
        yield at


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server) as channel:
        yield channel


@pytest.fixture(scope="module")
def popular(tmp_path_factory):
    """Two versions, whose lists have 1 and 2 items."""
    base = tmp_path_factory.mktemp("popular")
    return [export_saved_model(Popularity(vocabulary_of()), base, k=k) for k in (1, 2)]


def test_it_listens_on_loopback(server):
    host, port = server.split(":")
    assert host == "127.0.0.1"
    socket.create_server(("127.0.0.2", int(port))).close()  # Taken, if it had every interface.


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "tail_boost": 2, "exclude_seen": True, "exclude": ["i0"]},
        {"allow": [["i1", "i20"], [], ["new"], ["i3"], ["i4"]]},
    ],
)
def test_the_client_answers_as_the_model(model, server, options):
    with Client(server, "shop", version=1, batch_size=2) as client:
        table = client.recommend(HISTORIES, **options)
    assert_frame_equal(table, model.recommend(HISTORIES, **options), atol=1e-4)
    assert table.attrs == {"versions": [1], "unknown": 1}


def test_the_client_has_neighbours_and_vectors(model, server):
    with Client(server, "shop", batch_size=2) as client:
        items = ["i3", "new", "i5"]
        assert_frame_equal(client.similar_items(items), model.similar_items(items), atol=1e-4)
        assert_allclose(client.embed(HISTORIES), model.embed(HISTORIES), atol=1e-4)
        assert client.embed([]).shape == model.embed([]).shape
        assert list(client.recommend([])) == list(model.recommend([]))


def test_long_filters_and_lists_are_sent_in_smaller_batches(server):
    allow = ["i3", *(f"{number:0200}" for number in range(30_000))]
    with Client(server, "shop", timeout=60) as client:
        assert client.recommend([["i1"]] * 4, allow=allow)["item_id"].tolist() == ["i3"] * 4
        assert len(client.recommend([["i1"]] * 30, k=10_000)) == 30 * 30


def test_a_bare_stub_gets_the_fields_that_tf_serving_fills(model, channel):
    request = PredictRequest(model_spec=SHOP, inputs={"items": ITEMS})
    reply = PredictionServiceStub(channel).Predict(request)
    expected = model.recommend([["i1", "i9"]])
    assert [item.decode() for item in reply.outputs["items"].string_val] == [*expected["item_id"]]
    assert_allclose(reply.outputs["scores"].float_val, expected["score"], atol=1e-4)
    assert (reply.model_spec.signature_name, reply.model_spec.version.value) == (
        "serving_default",
        1,
    )
    request.output_filter.append("scores")
    assert list(PredictionServiceStub(channel).Predict(request).outputs) == ["scores"]


def to_recommend(*examples):
    spec = SHOP | {"signature_name": "recommend"}
    return {"model_spec": spec, "inputs": {"examples": tf.make_tensor_proto(examples)}}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model_spec": None}, StatusCode.INVALID_ARGUMENT),
        ({"model_spec": {"name": "other"}}, StatusCode.NOT_FOUND),
        ({"model_spec": SHOP | {"version": {"value": 9}}}, StatusCode.NOT_FOUND),
        ({"model_spec": SHOP | {"version_label": "stable"}}, StatusCode.INVALID_ARGUMENT),
        ({"model_spec": SHOP | {"signature_name": "other"}}, StatusCode.FAILED_PRECONDITION),
        ({"inputs": {}}, StatusCode.INVALID_ARGUMENT),
        ({"inputs": {"other": ITEMS}}, StatusCode.INVALID_ARGUMENT),
        ({"inputs": {"items": tf.make_tensor_proto([[1]])}}, StatusCode.INVALID_ARGUMENT),
        ({"inputs": {"items": tf.make_tensor_proto(["i1"])}}, StatusCode.INVALID_ARGUMENT),
        ({"output_filter": ["other"]}, StatusCode.INVALID_ARGUMENT),
        (to_recommend(b"\xff"), StatusCode.INVALID_ARGUMENT),
        (to_recommend(make_example([], k=-1)), StatusCode.INVALID_ARGUMENT),
    ],
)
def test_bad_requests_get_tf_servings_codes(channel, fields, code):
    request = PredictRequest(**{"model_spec": SHOP, "inputs": {"items": ITEMS}} | fields)
    with pytest.raises(grpc.RpcError) as error:
        PredictionServiceStub(channel).Predict(request, 10)
    assert error.value.code() == code


def test_a_shape_without_its_values_is_refused():
    tensor = tf.make_tensor_proto([["i1"]])
    tensor.tensor_shape.dim[1].size = 2**40
    with pytest.raises(TfrecError, match="not a batch"):
        read_tensor(tensor)
    assert read_tensor(tf.make_tensor_proto([[1.0, 2.0]])).tolist() == [[1, 2]]


def test_metadata_lists_the_signatures(channel):
    ask, signatures = PredictionServiceStub(channel).GetModelMetadata, SignatureDefMap()
    reply = ask(GetModelMetadataRequest(model_spec=SHOP, metadata_field=["signature_def"]))
    assert reply.metadata["signature_def"].Unpack(signatures)
    assert {"serving_default", "recommend", "similar_items", "embed"} < {*signatures.signature_def}
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        ask(GetModelMetadataRequest(model_spec=SHOP))


def test_status_says_what_is_available(channel):
    ask = ModelServiceStub(channel).GetModelStatus
    [status] = ask(GetModelStatusRequest(model_spec=SHOP)).model_version_status
    assert (status.version, status.state) == (1, ModelVersionStatus.AVAILABLE)
    for spec in ({"name": "other"}, SHOP | {"version": {"value": 9}}):
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            ask(GetModelStatusRequest(model_spec=spec))


@pytest.mark.parametrize(
    ("connection", "options", "message"),
    [
        ({"name": "other"}, {}, "NOT_FOUND .* Give the name"),
        (SHOP | {"version": 9}, {}, "NOT_FOUND"),
        (SHOP | {"label": "stable"}, {}, "INVALID_ARGUMENT .*stable"),
        (SHOP | {"tls": True}, {}, "UNAVAILABLE .*TLS"),
        (SHOP, {"k": 10**30}, r": k must be from 1 to 10000\.$"),
        (SHOP, {"tail_boost": np.nan}, "tail_boost is nan"),
        (SHOP | {"version": 1, "label": "stable"}, {}, "not both"),
        (SHOP | {"timeout": 0}, {}, "above 0"),
    ],
)
def test_the_clients_errors_name_the_cause(server, connection, options, message):
    with pytest.raises(TfrecError, match=message), Client(server, **connection) as client:
        client.recommend([["i1"]], **options)


def test_a_server_that_says_nothing_meets_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ServerError) as error:
        Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).recommend([["i1"]])
    assert error.value.code == StatusCode.DEADLINE_EXCEEDED


def test_the_command_asks_a_server(tfrec, model, server, tmp_path):
    result = tfrec("recommend", "--server", server, "--name=shop", "i1", "new", "-k", 3, "--json")
    expected = model.recommend([["i1"]], k=3)["item_id"].tolist()
    assert [row["item_id"] for row in json.loads(result.out)] == expected
    assert "does not know 1 of the items" in result.err
    assert "tail" in tfrec("recommend", "--server", server, "--name=shop", "i1").out
    (tmp_path / "metrics.json").touch()
    (tmp_path / "titles.json").write_text('{"i2": "Kettle"}')
    titled = tfrec("recommend", "--server", server, "--name=shop", tmp_path, "i1", "--allow=i2")
    assert "Kettle" in titled.out


def test_a_new_version_is_taken_up_without_dropping_a_request(popular, tmp_path):
    shutil.copytree(popular[0], tmp_path / "1")
    give_up, is_answering = time.monotonic() + 60, threading.Barrier(5)

    def ask_until_version_2(client):
        replies = [client.recommend([["i1"]])]
        is_answering.wait(60)
        while len(replies[-1]) == 1 and time.monotonic() < give_up:
            replies.append(client.recommend([["i1"]]))
        return {(*table.attrs["versions"], len(table)) for table in replies}

    with serving(tmp_path) as address, Client(address) as client, ThreadPoolExecutor(4) as pool:
        seen = pool.map(ask_until_version_2, [client] * 4)
        is_answering.wait(60)
        shutil.copytree(popular[1], tmp_path / "next").rename(tmp_path / "2")
        assert list(seen) == [{(1, 1), (2, 2)}] * 4


def test_a_broken_version_leaves_the_old_one_and_a_removed_one_rolls_back(popular, tmp_path):
    reports = []

    def report(news):
        reports.append(news)
        raise BrokenPipeError

    newest = NewestVersion(tmp_path, report)

    def states():
        newest.refresh()
        return {n: ModelVersionStatus.State.Name(s.state) for n, s in newest.statuses.items()}

    shutil.copytree(popular[0], tmp_path / "1")
    assert states() == {1: "AVAILABLE"}
    (tmp_path / "2").mkdir()
    assert states() == states() == {1: "AVAILABLE", 2: "END"}
    assert newest.statuses[2].status.error_code
    shutil.copytree(popular[1], tmp_path / "2", dirs_exist_ok=True)
    assert states() == {1: "END", 2: "AVAILABLE"}
    shutil.rmtree(tmp_path / "2")
    assert states() == {1: "AVAILABLE", 2: "END"}
    assert len(reports) == 4


def test_tls_trusts_only_the_given_authority(popular, tmp_path, tfrec):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    own = authority.issue_cert("127.0.0.1")
    pair = own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()
    credentials = grpc.ssl_server_credentials([pair])
    with development_server(popular[0].parent, "tfrec", "127.0.0.1:0", str, credentials) as port:
        address = f"127.0.0.1:{port}"
        assert len(Client(address, tls=tmp_path / "ca.pem").recommend([[]])) == 2
        options = ["--ca-file", tmp_path / "ca.pem", "--version", 2, "--timeout", 5, "--json"]
        assert len(json.loads(tfrec("recommend", "--server", address, *options).out)) == 2
        for tls in (True, False):
            with pytest.raises(ServerError, match="UNAVAILABLE"):
                Client(address, tls=tls).recommend([[]])
        with (
            pytest.raises(TfrecError, match="in use"),
            development_server(popular[0].parent, "tfrec", address),
        ):
            pass


STAND_IN = """
import sys, threading
from pathlib import Path
from tfrec_export.server import development_server

flags = dict(flag.removeprefix("--").split("=", 1) for flag in sys.argv[1:])
assert flags["port"] == "0" and Path(flags["model_base_path"]).is_absolute()
address = "unix:" + flags["grpc_socket_path"]
with development_server(Path(flags["model_base_path"]), flags["model_name"] + "-stand-in", address):
    threading.Event().wait()
"""


@pytest.mark.thorough
def test_a_model_server_on_the_path_is_reached_through_loopback(popular, tmp_path):
    program = tmp_path / "tensorflow_model_server"
    program.write_text(f"#!{sys.executable}{STAND_IN}")
    program.chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path)}
    with serving(".", cwd=popular[0].parent, env=environment) as address:
        assert address.startswith("127.0.0.1:")
        assert len(Client(address, "tfrec-stand-in").recommend([[]] * 300)) == 600
