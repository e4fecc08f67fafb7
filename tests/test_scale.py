from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from rich.console import Console

from helpers import clubs_log, random_model, ring_log, vocabulary_of
from tfrec_cli.models import MODELS
from tfrec_core import Run, Sessions, TfrecError, Vocabulary, evaluate, room, train
from tfrec_core.histories import read_to_learn
from tfrec_core.reading import shelving
from tfrec_core.splitting import drop_rare_items
from tfrec_export import export_saved_model
from tfrec_tail import ItemKNN, TailNet
from tfrec_vae import DAE, VAE

QUIET = Console(quiet=True)
QUICK = {"dim": 16, "units": 8, "max_length": 8, "learning_rate": 0.02}


@pytest.fixture
def tiny_memory(monkeypatch):
    limits = {"MAX_IN_MEMORY": 1000, "NEWEST_IN_MEMORY": 900, "SHARD_ROWS": 700}
    for name, rows in limits.items():
        monkeypatch.setattr(shelving, name, rows)


def shelved(log):
    sessions = read_to_learn(TailNet.config_class(), log)
    assert sessions.part_count > 3
    assert len(sessions.codes) < len(log) / 2
    return sessions


def lists_of(*parts):
    splits = (np.split(part.ids[part.codes], part.starts[1:]) for part in parts)
    return Counter(tuple(clicks) for split in splits for clicks in split)


def in_form(form):
    log = ring_log(700)
    places = log.groupby("session_id").cumcount()
    times = pd.to_datetime(1.6e9 + 3600 * log.session_id + places, unit="s")
    return {
        "in order": log,
        "positions": log.assign(position=places).sample(frac=1, random_state=0),
        "times": log.assign(timestamp=times).sample(frac=1, random_state=0),
        "users": log.assign(timestamp=times, user_id=log.session_id % 50).drop(
            columns="session_id"
        ),
    }[form]


@pytest.mark.parametrize("form", ["in order", "positions", "times", "users"])
def test_a_shelved_log_holds_the_same_sessions_with_the_newest_in_memory(form, tiny_memory):
    whole, large = Sessions.read(in_form(form)), shelved(in_form(form))
    assert lists_of(*large.parts()) == lists_of(whole)
    assert large.counts() == whole.counts()
    newest = whole.take(np.argsort(whole.last_moments)[-len(large) :])
    assert lists_of(large) == lists_of(newest)
    assert drop_rare_items(large, 45).counts() == drop_rare_items(whole, 45).counts()


def test_an_epoch_from_disk_has_each_click_once_in_a_new_order(tiny_memory):
    log = ring_log(700)
    model = TailNet.for_log(shelved(log), **QUICK)

    def pairs(dataset):
        return [
            pair
            for batch in dataset.as_numpy_iterator()
            for pair in zip(
                *(batch[key][batch["weights"] > 0] for key in ("items", "targets")), strict=True
            )
        ]

    streamed = model.dataset(shelved(log))
    first, second = pairs(streamed), pairs(streamed)
    assert first != second
    assert Counter(first) == Counter(second) == Counter(pairs(model.dataset(Sessions.read(log))))
    assert len(first) == len(log) - 700


def test_a_shelved_log_makes_a_whole_run(tiny_memory, tfrec, tmp_path):
    in_form("times").to_csv(log := tmp_path / "log.csv", index=False)
    changes = ["--model=fpmc", "--set=dim=16", "--set=max_length=8", "--set=learning_rate=0.05"]
    result = tfrec("fit", "--data", log, "--out", tmp_path / "run", "--epochs", 5, *changes)
    assert not result.code
    run = Run.load(tmp_path / "run")
    assert run.metrics["data"]["sessions"] == 700
    assert run.metrics["test"]["mrr@20"] > 0.9
    assert run.remembered().has_forgotten


def test_item_knn_counts_the_shelved_sessions_too(tiny_memory):
    models = [ItemKNN.for_log(log := read(ring_log(700))) for read in (Sessions.read, shelved)]
    models[0].fit(Sessions.read(ring_log(700)))
    models[1].fit(log)
    lists = [model.recommend([["i7"]], k=4).set_index("item_id")["score"] for model in models]
    assert lists[0].to_dict() == pytest.approx(lists[1].to_dict())


@pytest.mark.parametrize("likelihood", ["bernoulli", "multinomial"])
def test_a_sampled_output_estimates_the_whole_loss(likelihood):
    settings = {"likelihood": likelihood, "batch_size": 2, "vocabulary": vocabulary_of(300, 60)}
    log = clubs_log(users=40)

    def mean_loss(model):
        batches, loss = model.dataset(log).repeat(20), tf.function(model.batch_loss)
        return np.mean([loss(batch, False) for batch in batches])

    sampled = random_model("dae", negatives=100, **settings)
    assert next(iter(sampled.dataset(log)))["items"].shape[1] < 120
    assert_allclose(mean_loss(sampled), mean_loss(random_model("dae", **settings)), rtol=0.01)


@pytest.mark.thorough
def test_a_vae_with_a_sampled_output_learns_a_planted_pattern():
    settings = {"dim": 16, "negatives": 20, "links": 0, "batch_size": 4}
    model = train(VAE, clubs_log(), settings=settings, epochs=6, console=QUIET).model
    assert evaluate(model, clubs_log(seed=1), k=5)["recall@5"] > 0.9


def test_only_a_large_catalogue_is_sampled_by_default():
    def negatives(items):
        return DAE(Vocabulary(list(map(str, range(items))), np.ones(items), 5), dim=1).sampler

    assert negatives(30_000) is None
    assert negatives(30_001).size == 4096


def test_an_export_keeps_its_ids_and_vectors_out_of_the_graph(tmp_path):
    ids = [f"item-{number:0200}" for number in range(6000)]
    model = random_model("bpr-mf", Vocabulary(ids, np.ones(len(ids)), 600))
    graph = (export_saved_model(model, tmp_path) / "saved_model.pb").read_bytes()
    assert b"item-000" not in graph
    assert model.embeddings.numpy()[77].tobytes() not in graph


@pytest.mark.parametrize("name", ["tailnet", "tailnet-paper", "item-knn", "vae"])
def test_a_job_too_large_for_memory_is_refused_before_it_starts(name, monkeypatch):
    model_class, settings = MODELS[name].load()
    config = model_class.config_class.parse(settings)
    model_class.require_room(100, config)
    with pytest.raises(TfrecError, match=r"10,000,000,000 items needs .* GB.*--min-item-clicks"):
        model_class.require_room(10**10, config)

    monkeypatch.setattr(room, "spare_bytes", lambda: 1000)
    with pytest.raises(TfrecError, match="GB of memory"):
        train(model_class, clubs_log() if name == "vae" else ring_log(), settings=settings)
