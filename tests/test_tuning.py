import json
import math
import shlex
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from rich.console import Console

from helpers import clubs_log
from tfrec_cli import restarting
from tfrec_cli.models import MODELS
from tfrec_core import Run, TfrecError, synthetic_shop, tuning
from tfrec_core.search_space import Range, search_space
from tfrec_core.tuning import Search, open_study, outcomes, trials_made


def write(log):
    log.rename(columns={"item_id": "a thing"}).to_csv("log.csv", index=False)


@pytest.fixture(autouse=True)
def no_collection(monkeypatch):
    monkeypatch.setattr("keras.backend.clear_session", lambda: None)


@pytest.fixture
def tune(tfrec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(synthetic_shop(600))
    return lambda *more: tfrec("tune", "--data", "log.csv", "--item-column", "a thing", *more)


def test_a_model_is_searched_over_what_it_uses_within_its_limits():
    spaces = {}
    for name in ("tailnet-paper", "gru4rec", "ease", "cslim"):
        model_class, preset = MODELS[name].load()
        spaces[name] = search_space(model_class, preset)
        for key, (default, low, high, _) in spaces[name].items():
            assert low <= default <= high
            for end in (low, high):
                model_class.config_class.parse({key: end})
    assert spaces["tailnet-paper"]["units"] == (100, 25, 400, True)
    assert "half_life" not in spaces["tailnet-paper"]
    assert "attention_units" in spaces["tailnet-paper"].keys() - spaces["gru4rec"].keys()
    assert (list(spaces["ease"]), list(spaces["cslim"])) == ([], ["l1"])


def test_the_printed_command_gives_the_best_trials_figures(tune, tfrec, tmp_path, monkeypatch):
    monkeypatch.setattr("tfrec_export.export_saved_model", lambda *_, **__: None)
    monkeypatch.setattr(restarting, "is_due", lambda start, compilations: compilations == 2)
    monkeypatch.setattr("os.execv", lambda program, words: sys.exit(words))
    asked = ("--model", "item-knn", "--set", "neighbours=30", "--trials", 4)
    words = tune(*asked).code
    assert 9 < float(words[-1]) < 10  # the minutes that are left
    result = tfrec(*words[words.index("tune") :])
    trials = [line for line in result.out.splitlines() if line.startswith("Trial")]
    assert [line.split(":")[0] for line in trials] == ["Trial 3", "Trial 4"]
    assert "neighbours" not in "".join(trials)

    best = json.loads((tmp_path / "runs/item-knn-tuning/best.json").read_text())
    figures = best["validation"]
    assert sum(figures["best"].values()) > sum(figures["defaults"].values())
    [command] = [shlex.split(line) for line in result.out.splitlines() if " --model " in line]
    tfrec("fit", *command[command.index("--model") :], "--out", "run")
    assert Run.load("run").metrics["validation"].items() >= figures["best"].items()

    for other in (("--set", "alpha=0.5"), ("--seed", 1), ("--min-item-clicks", 2)):
        assert f"had another {other[0]}" in tune(*asked, "--resume", *other).code
    write(synthetic_shop(600, seed=1))
    assert "had another --data" in tune(*asked, "--resume").code


def test_the_time_limit_stops_a_trial_in_progress(tune, tmp_path):
    write(clubs_log())
    start = time.monotonic()
    result = tune("--model", "dae", "--epochs", 100_000, "--minutes", 0.03)
    assert time.monotonic() - start < 30
    assert "before the defaults had been tried" in result.code
    assert not (tmp_path / "runs/dae-tuning").exists()


def test_ctrl_c_shows_the_best_so_far_even_if_it_lands_in_a_destructor(tune, monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def add_trial(search, study, deadline):
        first_trial(search, study, deadline)
        Interrupted()
        while time.monotonic() < deadline:
            time.sleep(0.01)

    first_trial = Search.add_trial
    monkeypatch.setattr(Search, "add_trial", add_trial)
    result = tune("--model", "item-knn", "--minutes", 0.5)
    assert result.code == 130
    assert "Nothing beat the defaults" in result.out


def search_of(monkeypatch, score_of):
    """Over one setting, `x`, with four epochs that each get the same score."""

    def fit(*_, settings, callbacks, **__):
        score, [referee] = score_of(settings.get("x", 0.5)), callbacks
        referee.set_model(SimpleNamespace(stop_training=False))
        referee.set_params({"epochs": 4})
        for epoch in range(4):
            referee.on_epoch_end(epoch, {"score": score})
        return SimpleNamespace(model=score)

    monkeypatch.setattr(tuning, "fit_candidate", fit)
    monkeypatch.setattr(tuning, "measure", lambda score, *_: {"recall@20": score})
    space, validation = {"x": Range(0.5, 0, 1, is_log=False)}, SimpleNamespace(watched=())
    return Search(None, {}, space, None, validation, None, 0, Console(quiet=True))


def test_poor_and_broken_trials_are_dropped_and_the_best_is_found(tmp_path, monkeypatch):
    def score_of(x):
        if x > 0.6:
            raise TfrecError("The loss became nan.")
        return 1 - abs(x - 0.2)

    search, study = search_of(monkeypatch, score_of), open_study(tmp_path / "trials.log", 0)
    for _ in range(30):
        search.add_trial(study, math.inf)
    assert outcomes(study)[0] == ({}, {"recall@20": 0.7})
    assert study.best_params["x"] == pytest.approx(0.2, abs=0.03)
    assert trials_made(study) == 30
    assert {len(trial.intermediate_values) for trial in study.trials} == {0, 3, 4}


def test_a_resumed_search_keeps_its_trials_and_draws_new_ones(tmp_path, monkeypatch):
    tried = []

    def score_of(x):
        tried.append(x)
        if len(tried) in (1, 4):
            raise KeyboardInterrupt
        return x

    search = search_of(monkeypatch, score_of)
    for _ in range(3):
        study = open_study(tmp_path / "trials.log", 0)
        with suppress(KeyboardInterrupt):
            for _ in range(3):
                search.add_trial(study, math.inf)
    assert tried[:2] == [0.5, 0.5]
    assert len(set(tried)) == 6
    assert [each.score for each in outcomes(study)] == np.delete(tried, [0, 3]).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model pop", "pop has no setting to tune"),
        ("--model cslim --set l1=2", "cslim has no setting to tune"),
        ("--model item-knn --set dim=8", "no setting 'dim'"),
        ("--minutes 0", "leaves no time"),
        ("--minutes nan", "leaves no time"),
    ],
)
def test_a_mistake_is_found_before_the_log_is_read(tune, arguments, message):
    result = tune(*arguments.split())
    assert message in result.code
    assert result.out == ""


def test_a_missing_optuna_is_named(tune, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in tune().code
