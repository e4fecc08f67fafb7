"""The serving contract, for every model of the table, in the C++ runtime."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from helpers import random_model, vocabulary_of
from tfrec_cli.models import MODELS
from tfrec_core import Popularity, Vocabulary
from tfrec_export import Runtime, export_saved_model, make_example

IDS = vocabulary_of().ids.tolist()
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


@pytest.fixture(scope="module", params=MODELS)
def served(request, tmp_path_factory):
    model = random_model(request.param)
    runtime = Runtime(export_saved_model(model, tmp_path_factory.mktemp("export")))

    def ask(*requests):
        return runtime.predict("recommend", [make_example(**options) for options in requests])

    return SimpleNamespace(model=model, runtime=runtime, ask=ask)


def listed(reply, row=0):
    return [item.decode() for item in reply["items"][row] if item]


@given(options=REQUESTS)
def test_export_answers_as_the_keras_model(served, options):
    reply = served.ask(options)
    table = served.model.recommend([options.pop("items")], **options)
    assert listed(reply) == table["item_id"].tolist()
    assert_allclose(reply["scores"][0, : len(table)], table["score"], atol=1e-4)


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
        for name in alone.keys() - {"items", "scores"}:
            assert_allclose(together[name][row], alone[name][0], atol=1e-5)


@given(history=ID_LISTS)
def test_padding_and_unknown_ids_are_skipped(served, history):
    reply = served.runtime.predict("serving_default", np.array([history], object))
    clean = served.ask({"items": [item for item in history if item in IDS]})
    assert reply.keys() == {"items", "scores"}
    assert reply["items"].shape == (1, 20)
    assert_array_equal(reply["items"], clean["items"])


@pytest.mark.parametrize("history", [[], [""], ["new"]])
def test_no_known_id_gets_the_popular_items(served, history):
    assert listed(served.ask({"items": history})) == IDS[:20]


def test_only_the_last_clicks_are_read_but_all_are_seen(served):
    history = IDS[:10] * 1000 + IDS[10:16]
    whole, end = ({"items": items, "exclude_seen": False} for items in (history, history[-6:]))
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


def test_an_empty_batch_gets_an_empty_reply(served):
    assert len(served.ask()["items"]) == 0


def test_the_graph_needs_no_xla_gpu_python_or_chance(served):
    graph = served.runtime.meta_graph.graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    ops = " ".join({node.op for node in nodes})
    assert "TopKV2" in ops
    assert not [word for word in ("Random", "Cudnn", "PyFunc", "Xla") if word in ops]
    assert b"_XlaMustCompile" not in graph.SerializeToString()


def test_ids_come_back_exactly_and_versions_count_up(tmp_path):
    ids = ["007", "7", "7.0", "NA", "[UNK]", "1234567890123456789", "thé 茶", " a,b\n"]
    model = Popularity(Vocabulary(ids, [1] * 8, 2))
    (tmp_path / "9").mkdir()
    version = export_saved_model(model, tmp_path)
    assert version == tmp_path / "10"
    reply = Runtime(version).predict("serving_default", [["7"]])
    assert reply["items"].shape == (1, 20)
    assert listed(reply) == ids  # ties keep the vocabulary's order
