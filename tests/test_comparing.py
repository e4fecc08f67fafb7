import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from helpers import clubs_log, ring_log
from tfrec_cli import comparing, restarting
from tfrec_cli.entrants import parse_entrants, with_changes
from tfrec_core import Run, TfrecError, intervals, verdict


def sums_of(hits, examples=1):
    return {
        "examples": np.full(len(hits), examples),
        "recall@20": examples * np.asarray(hits, float),
    }


def test_an_interval_is_as_wide_as_the_number_of_sessions_makes_it():
    hits = np.arange(2000) % 4 == 0
    margin = 1.96 * np.sqrt(0.25 * 0.75 / 2000)
    for copies in (1, 10):  # Ten copies of an example say no more than one.
        found = intervals(sums_of(hits, copies))
        assert found == {"recall@20": pytest.approx([0.25 - margin, 0.25 + margin], abs=0.002)}


def test_a_long_session_counts_for_each_of_its_examples():
    sums = {"examples": np.tile([9, 1], 500), "recall@20": np.tile([9.0, 0.0], 500)}
    assert intervals(sums)["recall@20"] == pytest.approx([0.9, 0.9], abs=0.015)


def test_a_lead_is_judged_session_by_session():
    place = np.arange(1000)
    base, last = sums_of(place < 500), sums_of(place < 100)
    steady, erratic = sums_of(place < 510), sums_of(place >= 490)
    lead = "b leads a by 1.00 points of recall@20, which"
    assert verdict({"a": base, "c": last, "b": steady}).startswith(f"{lead} is more than chance")
    assert verdict({"a": base, "b": erratic}).startswith(f"{lead} may be chance")
    assert verdict({"a": base, "b": base}) == "a and b are level on recall@20."
    assert "too small" in verdict({"a": sums_of([1, 1]), "b": sums_of([0, 0])})
    with pytest.raises(TfrecError, match="different tests"):
        verdict({"a": base, "b": sums_of([1, 0])})


def test_a_shared_setting_reaches_the_models_that_have_it_and_not_their_own():
    entrants = parse_entrants(["pop, item-knn", "item-knn:alpha=0.1:neighbours=3"])
    assert [each.changes for each in with_changes(entrants, {"alpha": "0.9"})] == [
        {},
        {"alpha": "0.9"},
        {"alpha": "0.1", "neighbours": "3"},
    ]


@pytest.fixture
def compare(tfrec, tmp_path, monkeypatch):
    """Without exports, which take most of the time. `trained` holds each model that is begun."""

    def train(job, name, *more, **options):
        run.trained.append(name)
        if problem := run.problems.pop(name, None):
            raise problem
        return train_run(job, name, *more, **options)

    def run(*arguments):
        return tfrec("compare", "--data", "log.csv", "--out", "out", *arguments)

    monkeypatch.chdir(tmp_path)
    ring_log().to_csv("log.csv", index=False)
    train_run, run.trained, run.problems = comparing.train_run, [], {}
    monkeypatch.setattr(comparing, "train_run", train)
    monkeypatch.setattr(comparing, "write_run", lambda run, log, folder, _: run.write(folder))
    monkeypatch.setattr("keras.backend.clear_session", lambda: None)
    return run


def names_in(folder):
    comparison = json.loads((folder / "comparison.json").read_text())
    return [model["name"] for model in comparison["models"]]


def test_each_model_is_a_whole_run_and_a_row(tfrec, tmp_path):
    ring_log().to_csv(log := tmp_path / "log.csv", index=False)
    out = tmp_path / "out"
    result = tfrec("compare", "--models", "pop,item-knn:neighbours=4", "--data", log, "--out", out)
    comparison = json.loads((out / "comparison.json").read_text())
    best, pop = comparison["models"]
    assert (best["name"], pop["name"]) == ("item-knn:neighbours=4", "pop")
    assert "more than chance" in comparison["verdict"]
    assert comparison["verdict"] in result.out
    assert "item-knn:neighbours=4" in (out / "report.html").read_text()

    run = Run.load(out / best["folder"])
    assert run.model.config.neighbours == 4
    assert run.metrics == best["metrics"]
    assert best["parameters"] == 2 * 60 * 4
    assert best["bytes"] == (out / best["folder"] / "model.keras").stat().st_size
    assert (out / best["folder"] / "saved_model/1/saved_model.pb").exists()

    low, high = pop["intervals"]["recall@20"]
    assert low < pop["test"]["recall@20"] < high
    row = pd.read_csv(out / "comparison.csv").iloc[1]
    assert [row.recall_at_20_low, row.recall_at_20_high] == pytest.approx([low, high])
    [line] = [line for line in result.out.splitlines() if line.startswith(" pop ")]
    assert f"{100 * pop['test']['recall@20']:.1f} ±{50 * (high - low):.1f}" in line
    assert len(line) <= 80


def test_finished_models_outlast_a_failure_and_an_interruption(compare, tmp_path):
    out, models = tmp_path / "out", ("--model", "s-pop,pop,item-knn")
    compare.problems = {"s-pop": MemoryError("no room"), "item-knn": KeyboardInterrupt()}
    result = compare(*models)
    assert "s-pop failed. MemoryError: no room" in result.out
    assert "add --resume" in result.out
    assert names_in(out) == ["pop"]
    assert "Add --resume" in compare(*models).code

    compare.trained, compare.problems = [], {"s-pop": TfrecError("No.")}
    assert "s-pop failed" in compare(*models, "--resume").code
    assert compare.trained == ["s-pop", "item-knn"]
    assert names_in(out) == ["item-knn", "pop"]

    assert "remove that folder" in compare("--model", "pop", "--seed", 1, "--resume").code
    shutil.rmtree(out / "pop")
    assert compare("--model", "pop", "--seed", 1, "--resume").code == 0
    assert names_in(out) == ["item-knn", "pop"]

    with FileLock(out / ".lock"):
        assert "Another process" in compare(*models, "--resume").code
    (out / "pop/standing.npz").write_text("")
    assert "is damaged" in compare(*models, "--resume").code
    ring_log(seed=1).to_csv("log.csv", index=False)
    assert "had another --data" in compare(*models, "--resume").code


def test_a_long_comparison_of_users_goes_on_in_a_fresh_process(
    compare, tfrec, tmp_path, monkeypatch
):
    clubs_log().to_csv("log.csv", index=False)
    monkeypatch.setattr(restarting, "is_due", lambda start, compilations: compilations > 0)
    monkeypatch.setattr("os.execv", lambda program, words: sys.exit(words))
    words = compare("--model", "pop,ease:l2=10").code
    assert compare.trained == ["pop"]
    result = tfrec(*words[words.index("compare") :])
    assert compare.trained == ["pop", "ease"]
    assert "points of ndcg@100" in result.out
    assert names_in(tmp_path / "out") == ["ease:l2=10", "pop"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model pop,nope", "no model named 'nope'"),
        ("--model pop,pop", "named twice"),
        ("--model pop,stamp:dim", "lacks a value"),
        ("--model pop,item-knn:alpha=2", "item-knn:alpha=2: alpha=2 is not allowed"),
        ("--model pop,item-knn --set dim=8", "None of these models has a setting 'dim'"),
        ("--model pop:task=users", "Give --task for all"),
        ("--model tailnet,vae", "tailnet is for sessions and vae is for users"),
        ("--model pop --out .", "is no comparison"),
    ],
)
def test_a_mistake_is_found_before_any_training(compare, tmp_path, arguments, message):
    assert message in compare(*arguments.split()).code
    assert not compare.trained
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
