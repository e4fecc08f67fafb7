"""The serving contract, for every model of the table, in the C++ runtime."""

import re
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.framework.kernels import get_registered_kernels_for_op
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from helpers import each_of, random_model, vocabulary_of
from tfrec_cli.models import MODELS
from tfrec_core import TfrecError
from tfrec_core.ids import padded
from tfrec_export import Runtime, export_saved_model, make_example

ALWAYS_SERVED = ("tailnet", "tailnet-proportion", "pop", "item-knn", "vae", "ease")
IDS = vocabulary_of().ids.tolist()
ITEM_INDICES = tf.TensorSpec([None, None], tf.int32)
ID_LISTS = st.lists(st.sampled_from([*IDS, "", "new"]), max_size=9)
REQUESTS = st.fixed_dictionaries(
    {
        "items": ID_LISTS,
        "k": st.integers(1, 35),
        "tail_boost": st.sampled_from([0.0, -1.0, 2.5]),
        "exclude": ID_LISTS,
        "allow": st.none() | ID_LISTS,
        "exclude_seen": st.booleans(),
    }
)


@pytest.fixture(scope="module", params=each_of(MODELS, *ALWAYS_SERVED))
def served(request, tmp_path_factory):
    model, load = random_model(request.param), cache(Runtime)
    with patch("tfrec_export.rehearsal.Runtime", wraps=load) as loaded:
        version = export_saved_model(model, tmp_path_factory.mktemp("export"))
    runtime = load(*loaded.call_args.args)  # Loading it again would take seconds.
    network = tf.function(model.encoder_copy().call, [ITEM_INDICES], autograph=False)

    def ask(*requests):
        return runtime.predict("recommend", [make_example(**options) for options in requests])

    return SimpleNamespace(model=model, network=network, version=version, runtime=runtime, ask=ask)


def example_of(**features):
    return tf.train.Example(features={"feature": features}).SerializeToString()


def listed(reply, row=0):
    return [item.decode() for item in reply["items"][row] if item]


@given(options=REQUESTS)
def test_export_answers_as_the_keras_model(served, options):
    reply = served.ask(options)
    table = served.model.recommend([options.pop("items")], **options)
    assert listed(reply) == table["item_id"].tolist()
    assert_allclose(reply["scores"][0, : len(table)], table["score"], atol=1e-4)
    assert reply["is_tail"][0].tolist() == [item.decode() in IDS[6:] for item in reply["items"][0]]


@given(options=REQUESTS)
def test_filters_come_before_top_k(served, options):
    reply = served.ask(options)
    candidates = set(IDS) if options["allow"] is None else set(IDS) & set(options["allow"])
    candidates -= {*options["exclude"], *(options["items"] if options["exclude_seen"] else [])}
    count = min(options["k"], len(candidates))
    assert reply["items"].shape == reply["scores"].shape == (1, options["k"])
    assert len(set(listed(reply)) & candidates) == reply["count"][0] == count
    assert not any(reply["items"][0, count:])
    assert np.isfinite(reply["scores"]).all()
    assert np.all(reply["scores"][0, :-1] >= reply["scores"][0, 1:])
    assert reply["unknown"][0] == options["items"].count("new")


@given(requests=st.lists(REQUESTS, min_size=2, max_size=4))
def test_a_row_ignores_its_neighbours(served, requests):
    together = served.ask(*requests)
    for row, options in enumerate(requests):
        alone = served.ask(options)
        assert listed(together, row) == listed(alone)
        assert_allclose(together["scores"][row, : options["k"]], alone["scores"][0], atol=1e-4)
        for name in alone.keys() - {"items", "scores", "is_tail"}:
            assert_allclose(together[name][row], alone[name][0], atol=1e-5)


@given(history=ID_LISTS)
def test_padding_and_unknown_ids_are_skipped(served, history):
    reply = served.runtime.predict("serving_default", np.array([history], object))
    clean = served.ask({"items": [item for item in history if item in IDS]})
    assert reply.keys() == {"items", "scores"}
    assert reply["items"].shape == (1, 20)
    assert_array_equal(reply["items"], clean["items"])


@given(histories=st.lists(ID_LISTS, min_size=2, max_size=4))
def test_a_padded_row_ignores_its_neighbours(served, histories):
    for signature in {"serving_default", "embed"} & served.runtime.signatures.keys():
        together = served.runtime.predict(signature, padded(histories))
        for row, history in enumerate(histories):
            for name, [alone] in served.runtime.predict(signature, padded([history])).items():
                if name == "items":
                    assert_array_equal(together[name][row], alone)
                else:
                    assert_allclose(together[name][row], alone, atol=1e-4)


@pytest.mark.parametrize("history", [[], [""], ["new"]])
def test_no_known_id_gets_the_popular_items(served, history):
    assert listed(served.ask({"items": history})) == IDS[:20]


def test_only_the_last_clicks_are_read_but_all_are_seen(served):
    history = IDS[:10] * 1000 + IDS[10:16]
    window = history[-max(served.model.max_length, 1) :]
    whole, end = ({"items": items, "exclude_seen": False} for items in (history, window))
    assert listed(served.ask(whole)) == listed(served.ask(end))
    assert set(listed(served.ask({"items": history, "exclude_seen": True}))) == set(IDS[16:])


def test_seen_items_are_left_out_for_users_alone(served):
    default = served.runtime.predict("serving_default", [IDS[:15]])
    for reply in (default, served.ask({"items": IDS[:15]})):
        assert set(listed(reply)).isdisjoint(IDS[:15]) == (served.model.config.task == "users")


def test_the_boost_raises_the_tail_share_steadily(served):
    boosts = [-50, -1, 0, 0.5, 1, 2, 4, 50]
    request = {"items": ["i1", "i9", "i2"], "k": 6, "exclude_seen": False}
    reply = served.ask(*(request | {"tail_boost": boost} for boost in boosts))
    shares = [len(set(listed(reply, row)) & set(IDS[6:])) for row in range(len(boosts))]
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 6)


def test_tail_preference_comes_with_the_mechanism(served):
    reply = served.ask({"items": ["i1"]}, {"items": []})
    assert ("tail_preference" in reply) == getattr(served.model.config, "preference", False)


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": -3}, {"k": 2**40}, {"tail_boost": np.nan}, {"tail_boost": np.inf}]
)
def test_impossible_options_are_refused(served, options):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{next(iter(options))} must be"):
        served.ask({"items": ["i1"], **options})


@pytest.mark.parametrize(
    "example",
    [
        b"\xff not an example",
        make_example(["i1"])[:-1],
        example_of(items={"int64_list": {"value": [1]}}),
        example_of(k={"float_list": {"value": [1]}}),
        example_of(k={"int64_list": {"value": [1, 2]}}),
    ],
)
def test_a_malformed_example_is_refused(served, example):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"parse|Key: (items|k)"):
        served.runtime.predict("recommend", [example])


def test_the_largest_k_lists_the_catalogue(served):
    reply = served.ask({"items": [], "k": 10_000})
    assert (reply["items"].shape, listed(reply)) == ((1, 10_000), IDS)


@pytest.mark.parametrize("rows", [0, 3])
def test_every_output_has_a_row_for_each_request(served, rows):
    """TF Serving splits a batch's outputs along their first axis."""
    for signature, batch in blank_batches(served, rows):
        assert {len(output) for output in served.runtime.predict(signature, batch).values()} == {
            rows
        }


def test_a_batch_too_large_for_memory_is_refused(served):
    for signature, batch in blank_batches(served, 30_000):
        with pytest.raises(tf.errors.InvalidArgumentError, match="at most 26843 rows"):
            served.runtime.predict(signature, batch)


def test_a_reply_too_large_for_memory_is_refused(served):
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows times the largest k"):
        served.ask({"items": [], "k": 10_000}, *[{"items": []}] * 1000)


def blank_batches(served, rows):
    for name in served.runtime.signatures:
        is_matrix = name in ("serving_default", "embed")
        yield name, np.full((rows, 1) if is_matrix else rows, b"", object)


@given(items=st.lists(st.sampled_from([*IDS, "", "new"]), min_size=1, max_size=4))
def test_similar_items_are_the_nearest_by_cosine(served, items):
    if not served.model.has_vectors:
        with pytest.raises(TfrecError, match="has no 'similar_items'"):
            served.runtime.predict("similar_items", items)
        return
    reply = served.runtime.predict("similar_items", items)
    vectors = served.model.embeddings.numpy()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for row, item in enumerate(items):
        assert reply["unknown"][row] == (item == "new")
        if item not in IDS:
            assert (listed(reply, row), reply["count"][row]) == ([], 0)
            continue
        cosines = vectors @ vectors[IDS.index(item)]
        nearest = np.argsort(-cosines)[1:21]
        assert listed(reply, row) == [IDS[index] for index in nearest]
        assert_allclose(reply["scores"][row], cosines[nearest], atol=1e-5)


@given(history=ID_LISTS)
def test_embed_ranks_unseen_items_as_the_network_does(served, history):
    model = served.model
    if not model.has_vectors:
        assert "embed" not in served.runtime.signatures
        with pytest.raises(TfrecError, match="has no vectors"):
            model.embed([history])
        return
    [vector] = served.runtime.predict("embed", padded([history]))["vectors"]
    assert_allclose(vector, model.embed([history])[0], atol=1e-4)
    known = [IDS.index(item) for item in history if item in IDS][-model.max_length :]
    assert vector.any() == bool(known)
    if known:
        scores = np.delete(served.network(np.array([known]))["scores"][0], known)
        by_product = np.argsort(np.delete(model.item_vectors().to_numpy() @ vector, known))
        assert np.diff(scores[by_product]).min() > -1e-4


def test_the_graph_has_only_ops_of_a_stock_cpu_server(served):
    graph = served.runtime.meta_graph.graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    ops = {node.op for node in nodes}
    assert "TopKV2" in ops
    for op in ops:
        assert not re.search("Random|Cudnn|PyFunc|Xla|^_", op)
        devices = {kernel.device_type for kernel in get_registered_kernels_for_op(op).kernel}
        assert devices & {"CPU", "DEFAULT"}, op
    assert not any("GPU" in node.device for node in nodes)
    assert b"_XlaMustCompile" not in graph.SerializeToString()


def test_each_signature_has_a_warm_up_request_that_runs(served):
    records = tf.data.TFRecordDataset(f"{served.version}/assets.extra/tf_serving_warmup_requests")
    requests = [PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    assert {r.model_spec.signature_name for r in requests} == served.runtime.signatures.keys()
    for request in requests:
        name = request.model_spec.signature_name
        [input_name] = served.runtime.signatures[name].inputs
        assert served.runtime.predict(name, tf.make_ndarray(request.inputs[input_name]))
