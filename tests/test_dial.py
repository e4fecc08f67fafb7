"""The targeted boost, the frontier, and the boost that a goal picks."""

import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rich.console import Console

import reference
from helpers import clubs_log, log_of, random_model, vocabulary_of
from tfrec_core import Run, Sessions, TfrecError, evaluate, frontier, synthetic_shop, train
from tfrec_core.boosting import rarity_of
from tfrec_core.dial import Sweep, set_dial
from tfrec_core.evaluation import examples_of
from tfrec_core.exposure import measure_rarity
from tfrec_core.goal import Goal
from tfrec_export import Runtime
from tfrec_export.versions import read_defaults
from tfrec_tail import ItemKNN

VOCABULARY = vocabulary_of(150, 30)
SESSIONS = [[f"i{n}" for n in row] for row in np.random.default_rng(0).zipf(1.3, (150, 4)) % 160]


@cache
def sweep_of(name):
    model = random_model(name, VOCABULARY)
    log = clubs_log() if model.config.task == "users" else log_of(SESSIONS)
    return model, log, Sweep(model, examples_of(log, model))


@given(boost=st.sampled_from([-2, 0, 1e-4, 0.5, 3, 30, 1000]), item=st.integers(0, 149))
def test_the_targeted_boost_adds_a_bonus_to_tail_probabilities(boost, item):
    model = sweep_of("tailnet")[0]

    def scores(boost):
        table = model.recommend([[f"i{item}"]], 150, boost)
        return table.set_index("item_id")["score"][VOCABULARY.ids].to_numpy(float)

    expected = scores(0)
    if boost > 0:
        log_gain = np.log(np.expm1(np.longdouble(boost)))
        log_bonus = 0.75 * np.log(1e-3) + 0.25 * (expected + model.rarity.numpy()) + log_gain
        expected = np.r_[expected[:30], np.logaddexp(expected, log_bonus)[30:]]
    else:
        expected = expected + boost * (np.arange(150) >= 30)
    assert_allclose(scores(boost), expected.astype(float), rtol=1e-5, atol=1e-4)


def test_an_empty_history_gets_the_most_popular_tail_items():
    table = sweep_of("tailnet")[0].recommend([[], ["i3"]], k=3, tail_boost=30)
    assert table["item_id"][:3].tolist() == ["i30", "i31", "i32"]


def test_rarity_is_measured_from_each_items_total_probability():
    model = random_model("tailnet-paper")
    sessions = [[2, 17, 8], [2, 9], [25]]
    measure_rarity(model, Sessions.read(log_of([f"i{n}" for n in row] for row in sessions)))
    exposure = sum(reference.tailnet(model, prefix) for prefix in ([2], [2, 17], [2]))
    assert_allclose(model.rarity.numpy(), rarity_of(exposure, 6), atol=1e-3)
    assert_allclose(rarity_of(np.array([9, 4, 2, 1, 1, 1, 1]), 1)[:3], -1.6 * np.log([9, 4, 2]))


@pytest.mark.parametrize("name", ["tailnet", "tailnet-proportion", "s-pop", "ease"])
@pytest.mark.parametrize("boost", [-1.0, 0.0, 0.7, 4.0])
def test_one_pass_gives_what_serving_gives_at_each_boost(name, boost):
    model, log, sweep = sweep_of(name)
    point, served = dict(sweep.at(boost)), evaluate(model, log, tail_boost=boost)
    assert point.pop("tail_boost") == boost
    assert point == pytest.approx({name: served[name] for name in point})


def test_the_frontier_rises_from_no_boost_to_nearly_all_tail():
    table = frontier(*sweep_of("s-pop")[:2])
    assert table["tail_boost"][0] == 0
    assert table["tail@20"].is_monotonic_increasing
    assert table["tail@20"].iloc[0] < 0.2 < 0.9 < table["tail@20"].iloc[-1]


@given(share=st.floats(0, 1))
def test_the_boost_for_a_share_gives_it(share):
    sweep = sweep_of("tailnet")[2]
    assert sweep.at(sweep.boost_for_share(share))["tail@20"] == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize("loss", [0.0001, 0.02, 0.2])
def test_the_boost_for_a_loss_spends_most_of_it_and_no_more(loss):
    sweep = sweep_of("s-pop")[2]
    boost = sweep.boost_for_loss(loss)
    before, at, beyond = (sweep.at(each)["recall@20"] for each in (0.0, boost, boost + 0.01))
    assert before - at <= loss
    assert before - beyond > max(loss - np.sqrt(loss / 450), 0)


def test_a_recall_loss_becomes_the_models_own_boost():
    run = train(ItemKNN, synthetic_shop(), max_recall_loss=3, console=Console(quiet=True))
    boosted, plain = run.metrics["validation"], run.metrics["unboosted"]["validation"]
    assert 0.02 < plain["recall@20"] - boosted["recall@20"] <= 0.03
    assert run.metrics["frontier"][0] == pytest.approx({"tail_boost": 0, **plain})
    history, boost = [run.model.vocabulary.ids[:1]], run.metrics["config"]["tail_boost"]
    assert run.model.recommend(history).equals(run.model.recommend(history, tail_boost=boost))
    assert not run.model.recommend(history).equals(run.model.recommend(history, tail_boost=0))


def test_the_frontier_reaches_down_to_a_boost_below_zero():
    model, log, _ = sweep_of("s-pop")
    model = model.with_vocabulary(model.vocabulary)
    points = set_dial(model, examples_of(log, model), Goal(tail_share=0.0))
    boosts = [point["tail_boost"] for point in points]
    assert boosts == sorted(boosts)
    assert boosts[0] == model.config.tail_boost < 0
    assert 0 in boosts


def test_a_model_with_flat_scores_gets_a_gentle_boost():
    model = random_model("bpr-mf", VOCABULARY)
    model.embeddings.assign(model.embeddings * 0.1)
    sweep = Sweep(model, examples_of(log_of(SESSIONS), model))
    assert sweep.at(sweep.boost_for_share(0.9))["tail@20"] == pytest.approx(0.9, abs=0.01)
    assert sweep.frontier()[1]["tail_boost"] < 0.01


def test_a_share_reaches_the_export_and_lasts_through_retraining(tfrec, tmp_path):
    shop, run = synthetic_shop(), tmp_path / "run"
    for name, end in (("first", 30_000), ("second", 38_000), ("third", None)):
        shop.sort_values("timestamp")[:end].to_csv(tmp_path / f"{name}.csv", index=False)

    def newest_boosts():
        version = max((run / "saved_model").iterdir())
        own = json.loads((run / "metrics.json").read_text())["config"]["tail_boost"]
        return read_defaults(version)["tail_boost"], own

    first = ("--model", "item-knn", "--data", tmp_path / "first.csv", "--out", run)
    assert "Its tail boost is" in tfrec("fit", *first, "--tail-share", 0.7).out
    loaded = Run.load(run)
    assert loaded.metrics["test"]["tail@20"] == pytest.approx(0.7, abs=0.03)
    assert loaded.metrics["unboosted"]["test"]["tail@20"] < 0.6
    history = loaded.model.vocabulary.ids[:1]
    served = Runtime(run / "saved_model/1").predict("serving_default", [history])["items"][0]
    assert served.astype(str).tolist() == loaded.model.recommend([history])["item_id"].tolist()

    assert tfrec("fit", "--from", run, "--data", tmp_path / "second.csv").code == 0
    assert Run.load(run).metrics["validation"]["tail@20"] == pytest.approx(0.7, abs=0.01)
    exported, own = newest_boosts()
    assert exported == own > 0
    assert own != Run.load(run).metrics["boosts"]["validation"]
    later = shop.sort_values("timestamp")[38_000:]
    assert evaluate(Run.load(run).model, later)["tail@20"] == pytest.approx(0.7, abs=0.03)

    tfrec("export", run, "--tail-boost", 9)
    assert (
        "keeps the --tail-boost 9"
        in tfrec("fit", "--from", run, "--data", tmp_path / "third.csv").out
    )
    assert newest_boosts()[0] == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tail-share", "20"], "0.2 for 20%"),
        (["--tail-share", "nan"], "0.2 for 20%"),
        (["--max-recall-loss", "0"], "such as 1"),
        (["--tail-share", "0.2", "--max-recall-loss", "1"], "only one"),
        (["--tail-share", "0.2", "--set", "tail_boost=1"], "leave out tail_boost"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused_before_the_log_is_read(tfrec, arguments, message):
    assert message in tfrec("fit", "--data", "missing.csv", *arguments).code


def test_tail_preference_is_the_mechanisms_factor():
    model = sweep_of("tailnet")[0]
    own = model(np.array([[3, 90]]))["tail_preference"][0]
    assert_allclose(model.tail_preference([["i3", "new", "i90"], ["new"]]), [own, 0.5], rtol=1e-5)
    with pytest.raises(TfrecError, match="preference=true"):
        sweep_of("s-pop")[0].tail_preference([["i3"]])


def test_supervision_adds_the_preferences_cross_entropy():
    plain, supervised = (random_model("tailnet", supervision=w, half_life=0) for w in (0, 2))
    [batch] = plain.dataset(log_of([["i2", "i17", "i3"]]))
    to_tail, to_head = plain.tail_preference([["i2"], ["i2", "i17"]])
    extra = supervised.batch_loss(batch, False) - plain.batch_loss(batch, False)
    expected = -2 * (np.log(to_tail) + np.log(1 - to_head))
    assert_allclose(extra * batch["items"].shape.num_elements(), expected, rtol=1e-3)
