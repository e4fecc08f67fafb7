import sys

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from helpers import clubs_log, log_of, random_model, vocabulary_of
from tfrec_core import Popularity, Run, Sessions, examples, retrain, train
from tfrec_core.evaluation import evaluate, examine
from tfrec_core.examples import HiddenItems, NextClicks
from tfrec_core.histories import read_for
from tfrec_core.ranking import Ranker

QUIET = Console(quiet=True)


def rows(table):
    return [pytest.approx(row) for row in table.reset_index().to_dict("records")]


def test_the_breakdown_is_that_of_the_served_lists_even_under_a_head_quota(monkeypatch):
    monkeypatch.setattr(examples, "PLACES_PER_CHUNK", 200)
    monkeypatch.setattr(Ranker, "batch_size", 16)
    model = random_model("tailnet-proportion", vocabulary_of(200, 50), tail_boost=1.5)
    rng = np.random.default_rng(0)
    numbers = [(210 ** rng.random(length)).astype(int) - 1 for length in (2, 1, 30, 7, 12, 3, 25)]
    sessions = [[f"i{n}" for n in session] for session in [*numbers, [0, 205, 160]]]
    found = examine(model, NextClicks(Sessions.read(log_of(sessions))))["model"]

    prefixes = [(n, clicks, t) for n, clicks in enumerate(sessions) for t in range(1, len(clicks))]
    asked = pd.DataFrame(
        [(n, t, int(clicks[t][1:])) for n, clicks, t in prefixes],
        columns=["session", "length", "target"],
    )
    for row in found.breakdown["by_k"]:
        table = model.recommend([clicks[:t] for _, clicks, t in prefixes], row["k"], 1.5)
        lists = table["item_id"].str[1:].astype(int).to_numpy().reshape(len(asked), row["k"])
        hits = lists == asked[["target"]].to_numpy()
        asked["recall"], asked["tail"] = hits.any(1), (lists >= 50).mean(1)
        asked["mrr"] = asked["recall"] / (hits.argmax(1) + 1)
        coverage = {"coverage": len(set(lists.flat)) / 200}
        coverage["tail_coverage"] = len(set(lists[lists >= 50])) / 150
        means = asked[["recall", "mrr", "tail"]].mean()
        assert row == pytest.approx({"k": row["k"], **means, **coverage})
    assert [row["k"] for row in found.breakdown["by_k"]] == [1, 2, 5, 10, 15, 20]
    assert 0 < asked["recall"].mean() < 1

    names = ["top 1%", "rest of head", "near tail", "middle tail", "far tail", "unknown"]
    groups = pd.cut(asked["target"], [0, 2, 50, 100, 150, 200, 999], right=False, labels=names)
    by_popularity = asked.groupby(groups.rename("group"), observed=True)["recall"]
    assert found.breakdown["by_popularity"] == rows(
        by_popularity.agg(targets="size", recall="mean")
    )

    names = ["1", "2", *(f"{a}\N{EN DASH}{b}" for a, b in [(3, 4), (5, 9), (10, 19), (20, 49)])]
    bands = pd.cut(asked["length"], [1, 2, 3, 5, 10, 20, 50], right=False, labels=names)
    by_length = asked.groupby(bands.rename("group"), observed=True)[["recall", "mrr", "tail"]]
    expected = by_length.mean().assign(examples=by_length.size())
    assert found.breakdown["by_history_length"] == rows(expected)

    by_session = asked.groupby("session")
    assert found.session_sums["examples"].tolist() == by_session.size().tolist()
    for name in ("recall", "mrr", "tail"):
        assert found.session_sums[f"{name}@20"] == pytest.approx(by_session[name].sum().tolist())


def test_a_user_is_one_example_whose_history_is_what_was_not_hidden(monkeypatch):
    monkeypatch.setattr(Ranker, "batch_size", 2)
    model = Popularity(vocabulary_of(200, 50), task="users")
    liked = [range(5), range(190, 200), range(25)]
    log = log_of([[f"i{n}" for n in items] for items in liked])
    users = HiddenItems(read_for(model.config, log.rename(columns={"session_id": "user_id"})))
    found = examine(model, users)["model"]

    assert found.figures == evaluate(model, users)
    assert found.session_sums["examples"].tolist() == [1, 1, 1]
    assert found.session_sums["ndcg@100"] == pytest.approx([1, 0, 1])
    bands = [
        (row["group"].split("\N{EN DASH}"), row["recall"])
        for row in found.breakdown["by_history_length"]
    ]
    assert bands == [(["3", "4"], 1), (["5", "9"], 0), (["20", "49"], 1)]
    assert found.breakdown["by_popularity"][-1] == {"group": "far tail", "targets": 2, "recall": 0}


def test_training_and_retraining_store_the_breakdown_of_their_test():
    run = train(Popularity, clubs_log(), settings={"task": "users"}, console=QUIET)
    assert run.session_sums["ndcg@100"].mean() == pytest.approx(run.metrics["test"]["ndcg@100"])
    newer = retrain(run, clubs_log(seed=1), force=True, console=QUIET)
    for metrics in (run.metrics, run.metrics["popularity"], newer.metrics):
        assert metrics["breakdown"]["by_k"][-1]["recall"] == metrics["test"]["recall@20"]


def scalars(logs):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    events = EventAccumulator(str(logs)).Reload()
    return {
        tag: [float(make_ndarray(event.tensor_proto)) for event in events.Tensors(tag)]
        for tag in events.Tags()["tensors"]
    }


def test_tensorboard_gets_each_epoch(tfrec, tmp_path, monkeypatch):
    monkeypatch.setattr("tfrec_export.export_saved_model", lambda *_, **__: None)
    clubs_log().to_csv(log := tmp_path / "log.csv", index=False)
    out = tmp_path / "run"
    result = tfrec("fit", "--model=dae", "--data", log, "--epochs=2", "--tensorboard", "--out", out)
    assert f"tensorboard --logdir {out / 'tensorboard'}" in result.out

    metrics, logged = Run.load(out).metrics, scalars(out / "tensorboard/train")
    for name in ("loss", "ndcg@100"):
        assert logged[f"epoch_{name}"] == pytest.approx([each[name] for each in metrics["history"]])
    final = scalars(out / "tensorboard/validation")["final_recall@20"]
    assert final == pytest.approx([metrics["validation"]["recall@20"]])


def test_a_missing_tensorboard_is_named_before_the_log_is_read(tfrec, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    result = tfrec("fit", "--data", "absent.csv", "--tensorboard")
    assert 'pip install ".[tensorboard]"' in result.code
