import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import clubs_log, log_of, ring_log
from tfrec_export import Runtime, make_example

FIT = Path(__file__).parents[1] / "tools/fit.py"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    ring_log().to_csv(folder / "train.csv", index=False)
    ring_log(sessions=80, items=66, seed=1).to_csv(folder / "test.csv", index=False)
    options = "--data train.csv --test test.csv --out run --epochs 2 --set dim=8"
    command = [sys.executable, FIT, "--model=fpmc", *options.split()]
    as_a_user = os.environ | {"XLA_FLAGS": ""}
    subprocess.run(command, cwd=folder, env=as_a_user, check=True)
    return folder


def test_the_first_run_needs_no_data(tmp_path):
    smaller = ["--epochs=3", "--set=learning_rate=0.02", "--set=dim=16", "--set=negatives=64"]
    command = [sys.executable, FIT, "--model", "tailnet", *smaller]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    assert "synthetic" in result.stdout
    metrics = json.loads((tmp_path / "runs/tailnet/metrics.json").read_text())
    assert metrics["sources"]["data"]["synthetic"]
    assert metrics["test"]["recall@20"] > 2 * metrics["popularity"]["test"]["recall@20"]

    [suggested] = [line for line in result.stdout.splitlines() if "--tail-boost" in line]
    shown = subprocess.run(shlex.split(suggested), cwd=tmp_path, capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "tail" in shown.stdout


def test_metrics_json_is_what_the_saved_model_scores(fitted):
    metrics = json.loads((fitted / "run/metrics.json").read_text())
    assert metrics["format_version"] == 1
    assert metrics["config"]["dim"] == 8
    assert len(metrics["epoch_seconds"]) == 2

    sessions = ring_log(sessions=80, items=66, seed=1).groupby("session_id")["item_id"].apply(list)
    prefixes = [(s[:t], s[t].encode()) for s in sessions for t in range(1, len(s))]
    runtime = Runtime(fitted / "run/saved_model/1")
    lists = runtime.predict("recommend", [make_example(h) for h, _ in prefixes])["items"].tolist()
    ranks = [s.index(y) + 1 for s, (_, y) in zip(lists, prefixes, strict=True) if y in s]
    assert metrics["test"]["recall@20"] == pytest.approx(len(ranks) / len(prefixes))
    assert metrics["test"]["mrr@20"] == pytest.approx(sum(1 / r for r in ranks) / len(prefixes))


def test_evaluate_repeats_the_stored_figures(tfrec, fitted):
    stored = json.loads(tfrec("evaluate", fitted / "run", "--json").out)
    again = tfrec("evaluate", fitted / "run", "--data", fitted / "test.csv", "--json")
    assert json.loads(again.out) == pytest.approx(stored)
    assert "mrr@3" in tfrec("evaluate", fitted / "run", "--data", fitted / "test.csv", "--k", 3).out


def test_recommend_filters_and_reports_unknown_ids(tfrec, fitted):
    options = "--allow i1 --allow i2 --allow i3 --exclude i3 --exclude-seen --json"
    result = tfrec("recommend", fitted / "run", "i1", "nope", *options.split())
    assert [row["item_id"] for row in json.loads(result.out)] == ["i2"]
    assert "nope" in result.err


def test_a_title_given_for_an_id_is_pointed_out(tfrec, fitted, tmp_path):
    (tmp_path / "items.csv").write_text("item_id,title\ni7,Kettle\n")
    result = tfrec("recommend", fitted / "run", "Kettle", "--items", tmp_path / "items.csv")
    assert "not titles: ['i7']" in result.err


@pytest.mark.parametrize(("seconds", "is_said"), [(0, True), (1, False)])
def test_it_is_said_when_only_the_rows_order_a_session(tfrec, fitted, tmp_path, seconds, is_said):
    log = ring_log(sessions=20)
    log["time"] = 10**9 + 1000 * log["session_id"] + seconds * log.index
    log.to_csv(tmp_path / "log.csv", index=False)
    out = tfrec("evaluate", fitted / "run", "--data", tmp_path / "log.csv").out
    assert ("the file's order says" in out) == is_said


def test_the_release_is_shown(tfrec):
    assert re.fullmatch(r"tfrec \d+\.\d+\.\d+\n", tfrec("--version").out)


def test_export_adds_a_version_that_answers_alike(tfrec, fitted):
    assert tfrec("export", fitted / "run").code == 0
    versions = [Runtime(fitted / "run/saved_model" / number) for number in "12"]
    first, second = (v.predict("serving_default", [["i1", "i2"]])["items"] for v in versions)
    assert first.tolist() == second.tolist()


def test_export_sets_the_defaults_and_says_what_they_replace(tfrec, fitted, tmp_path):
    run = shutil.copytree(fitted / "run", tmp_path / "run", ignore=shutil.ignore_patterns("2"))
    (tmp_path / "stock.txt").write_text("i1\ni2\ni3\ni4\ngone\n")
    options = ["--out", run, "--exclude-seen", "--allow", tmp_path / "stock.txt", "--k", 5]
    out = tfrec("export", fitted / "run", *options, "--exclude", "i3", "--exclude", "Postage").out
    assert "does not know ['Postage']" in out
    assert re.search(
        r"lists of 5, .* 4 items allowed, but for 2\n.*version 1:\n.* all items allowed", out
    )
    assert "does not know 1 of the allowed ids, such as ['gone']" in out
    [items] = Runtime(run / "saved_model/2").predict("serving_default", [["i1"]])["items"]
    assert sorted(items) == [b"", b"", b"", b"i2", b"i4"]
    assert "is one version" in tfrec("serve", run / "saved_model/2").code


def test_the_first_run_for_users_shows_the_kl_term(tfrec, tmp_path):
    result = tfrec("fit", "--model", "vae", "--epochs", 6, "--out", tmp_path / "run")
    assert "synthetic" in result.out
    assert re.search(r"Epoch 6 .*reconstruction .*KL .*β .*active units", result.out)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert {"reconstruction", "kl", "beta", "active_units"} < metrics["history"][0].keys()
    for model in (metrics, metrics["variational_part"]):
        assert model["test"]["ndcg@100"] > 1.5 * metrics["popularity"]["test"]["ndcg@100"]


def test_ratings_with_item_features_from_fit_to_evaluate(tfrec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, log in {"train.csv": clubs_log(), "test.csv": clubs_log(40, seed=1)}.items():
        log.assign(rating=3).to_csv(name, index=False)
    Path("items.csv").write_text(
        "item_id,club\n" + "".join(f"i{n},c{n // 10}\n" for n in range(80))
    )
    fit = "fit --model cslim --data train.csv --test test.csv --item-features items.csv --out run"
    assert "from 3 to 3. Lower --min-rating" in tfrec(*fit.split()).code
    assert tfrec(*fit.split(), "--min-rating", 3).code == 0

    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["config"]["feature_weight"] is not None
    assert metrics["test"]["recall@20"] == 1
    again = tfrec("evaluate", "run", "--data", "test.csv", "--json")
    assert json.loads(again.out) == pytest.approx(metrics["test"])


def test_pop_takes_its_task_from_the_log(tfrec, tmp_path):
    clubs_log().to_csv(tmp_path / "log.csv", index=False)
    out = tfrec(
        "fit", "--model", "pop", "--data", tmp_path / "log.csv", "--out", tmp_path / "r"
    ).out
    assert "ndcg@100" in out
    shown = json.loads(tfrec("recommend", tmp_path / "r", "i1", "-k", 99, "--json").out)
    assert len(shown) == 79


def test_a_run_is_never_overwritten(tfrec, fitted, tmp_path, monkeypatch):
    before = (fitted / "run/model.keras").read_bytes()
    assert "already exists" in tfrec("fit", "--model", "pop", "--out", fitted / "run").code
    assert (fitted / "run/model.keras").read_bytes() == before

    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        tfrec("fit", "--model", "pop", "--data", fitted / "train.csv")
    assert sorted(path.name for path in Path("runs").iterdir()) == ["pop", "pop-2"]


def test_ids_are_shown_as_text(tfrec, tmp_path):
    log_of([["[bold]x", "\x1b[2J", "-5 $(id)"]] * 20).to_csv(tmp_path / "log.csv", index=False)
    out = tfrec(
        "fit", "--model", "pop", "--data", tmp_path / "log.csv", "--out", tmp_path / "r"
    ).out
    assert "\x1b" not in out
    assert r"-- '[bold]x' '\x1b[2J' '-5 $(id)'" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --model sasrec", "Choose one of: tailnet, "),
        ("fit --set dim", "KEY=VALUE"),
        ("fit --set dim=0", "dim=0 is not allowed"),
        ("fit --data absent.csv", "no such file"),
        ("fit --test absent.csv", "--test needs --data"),
        ("fit --model vae --min-rating nan", "min_rating=nan is not allowed"),
        ("fit --model vae --min-rating 3", "needs a log of users with ratings"),
        ("fit --model vae --session-column visit", "no use for --session-column"),
        ("fit --model vae --item-features movies.dat", "Only cslim"),
        ("fit --model vae --data movielens/10m", "no such MovieLens, only 100k, 1m"),
        ("recommend . i1", "not a whole run"),
        ("recommend", "Give a run folder"),
        ("recommend . i1 --label stable", "Give --server"),
        ("recommend i1 --server http://localhost:8501", "is a URL"),
        ("export . --item-column sku", "Give --allow FILE too"),
        ("serve .", "has no SavedModel versions"),
    ],
)
def test_mistakes_get_one_message_and_leave_no_run(
    tfrec, arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert message in tfrec(*arguments.split()).code
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("metrics.json", '{"format_version": 99}', "Upgrade"), ("model.keras", "", "not a whole run")],
)
def test_a_run_that_cannot_be_read_says_why(tfrec, fitted, tmp_path, file, content, message):
    run = shutil.copytree(fitted / "run", tmp_path / "run")
    (run / file).write_text(content)
    assert message in tfrec("recommend", run).code
