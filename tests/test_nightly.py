"""`fit --from`, `--resume` and `recommend --data`, as a scheduled job runs them."""

import errno
import json
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from helpers import clubs_log
from tfrec_cli.main import main
from tfrec_core import Run
from tfrec_core.callbacks import ProgressBar
from tfrec_export import Runtime

FORMULA = '=HYPERLINK("x")'


def ratings(users, seed):
    log = clubs_log(users, seed=seed).rename(columns={"user_id": "who"})
    return log.replace("i1", "+i1").assign(rating=5)


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-night")
    ratings(240, 0).to_csv(folder / "old.csv", index=False)
    ratings(80, 1).replace("i2", "fresh").to_csv(folder / "new.csv", index=False)
    pd.DataFrame({"id": ["+i1", "i3"], "name": [FORMULA, "Tea"]}).to_csv(folder / "items.csv")
    arguments = "fit --model ease --data old.csv --user-column who --items items.csv --out run"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with pytest.raises(SystemExit, match=r"^0$"):
            main(arguments.split())
    return folder


@pytest.fixture
def here(first_night, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_night, tmp_path / "here"))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_next_version_appears_beside_the_old_with_its_defaults(tfrec, here):
    defaults = Path("run/saved_model/1/assets.extra/defaults.json")
    defaults.write_text(json.dumps(json.loads(defaults.read_text()) | {"k": 3}))
    before = contents("run")
    assert "Published run/saved_model/2" in tfrec("fit", "--from", "run", "--data", "*w.csv").out
    assert {name: contents("run")[name] for name in before if "saved_model" in name} | contents(
        "run/previous"
    ) == before

    [items] = Runtime("run/saved_model/2").predict("serving_default", [["fresh"]])["items"]
    assert len(items) == 3
    assert set(items) < {b"+i1", *(b"i%d" % n for n in range(10))}
    run = Run.load("run")
    assert (run.titles["i3"], run.metrics["retraining"]["new_items"]) == ("Tea", 1)
    assert "already learned" in tfrec("fit", "--from", "run", "--data", "new.csv").code
    shutil.copy("run/previous/learned.npz", "run")
    assert "another model's" in tfrec("fit", "--from", "run", "--data", "new.csv").code


def test_a_worse_model_is_not_published_unless_forced(tfrec, here):
    before, command = contents("run"), ["fit", "--from", "run", "--data", "new.csv"]
    command += ["--set", "l2=1e30"]  # which leaves no weights
    assert "worse by more than the tolerance" in tfrec(*command).code
    assert "anyway" in tfrec(*command, "--force", "--out", "forced").out
    assert contents("run") == before
    assert sorted(path.name for path in Path("forced/saved_model").iterdir()) == ["1", "2"]


def test_a_full_disk_leaves_the_run_as_it_was(tfrec, here, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents("run")
    monkeypatch.setattr("tfrec_export.saved_model._write", fail)
    assert "No space left" in tfrec("fit", "--from", "run", "--data", "new.csv").code
    assert contents("run") == before


def test_an_interrupted_fit_goes_on_from_its_last_epoch(tfrec, here, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    command = "fit --model dae --data old.csv --user-column who --epochs 2 --out dae"
    with monkeypatch.context() as patch:
        patch.setattr(ProgressBar, "on_epoch_end", interrupt)
        assert "add --resume" in tfrec(*command.split()).out
    assert "other data" in tfrec(*command.split(), "--resume", "--seed", 1).code
    out = tfrec(*command.split(), "--resume").out
    assert "Resuming after epoch 1.\nEpoch 2 " in out
    assert len(Run.load("dae").metrics["epoch_seconds"]) == 2
    assert not list(Path().glob(".*"))


def test_every_user_gets_a_list_in_which_text_stays_text(tfrec, here, monkeypatch):
    monkeypatch.setattr("tfrec_core.bulk.ROWS_PER_TABLE", 8)
    rows = [("@ann", "i3", 5), ("@ann", "i4", 1), ("007", "i13", 5), ("grump", "i3", 1)]
    pd.DataFrame(rows, columns=["who", "item", "rating"]).to_csv("ask.csv", index=False)
    for name in ("lists.parquet", "lists.csv"):
        assert (
            "3 users" in tfrec("recommend", "run", "--data", "ask.csv", "--out", name, "-k", 8).out
        )

    lists = duckdb.read_parquet("lists.parquet").df()
    assert lists["user_id"].tolist() == ["@ann"] * 8 + ["007"] * 8 + ["grump"] * 8
    expected = Run.load("run").model.recommend([["i3"]], 8, exclude=["i4"])
    assert lists["item_id"][:8].tolist() == expected["item_id"].tolist()
    assert lists.query("item_id == '+i1'")["title"].iloc[0] == FORMULA
    as_csv = pd.read_csv("lists.csv", dtype=str)
    assert set(as_csv["user_id"]) == {"'@ann", "007", "grump"}
    assert as_csv[as_csv["item_id"] == "'+i1"]["title"].iloc[0] == "'" + FORMULA

    assert "exists" in tfrec("recommend", "run", "--data", "ask.csv", "--out", "ask.csv").code
    assert FORMULA in tfrec("recommend", "run", "i3").out
