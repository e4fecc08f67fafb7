"""`tfrec inspect` and `tfrec prepare`, neither of which trains."""

import json
import subprocess
import sys
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pytest

CLICKS = """session_id,user_id,item_id,event,time
1,u1,tea,view,2024-01-01T10:00:00+01:00
1,u1,jam,view,2024-01-01 09:01:00
1,u1,jam,remove_from_cart,2024-01-01 09:02:00
2,NA,tea,view,2024-01-02 09:00:00
,u2,[red]figs,view,2024-01-03 09:00:00.5
"""


def test_it_counts_what_was_read_and_what_would_be_dropped(tfrec, tmp_path):
    (tmp_path / "log.csv").write_text(CLICKS)
    found = json.loads(tfrec("inspect", tmp_path / "log.csv", "--json").out)
    assert [found[name] for name in ("events", "sessions", "users", "items")] == [5, 2, 2, 3]
    assert (found["start"], found["end"]) == ("2024-01-01T09:00:00Z", "2024-01-03T09:00:00.5Z")
    assert found["columns"]["time"] == "time"
    assert found["training"]["events"] + sum(found["dropped"].values()) == 5
    assert found["training"]["sessions_too_short"] == 1
    assert "Only 1 clicks follow" in found["training"]["problem"]
    assert found["tail"]["tail_share_of_events"] == pytest.approx(1 / 3)

    as_users = json.loads(tfrec("inspect", tmp_path / "log.csv", "--json", "--task", "users").out)
    assert (as_users["sessions"], as_users["training"]["users"]) == (2, 2)


def test_it_shows_titles_as_text_and_imports_nothing_slow(tmp_path):
    (tmp_path / "log.csv").write_text(CLICKS)
    (tmp_path / "items.csv").write_text("id,name\ntea,[bold]Assam\x1b[2J\n")
    code = (
        "import sys, tfrec_cli.main as cli; cli.app(standalone_mode=False);"
        "sys.exit(bool({'tensorflow', 'pandas'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, "inspect", "log.csv", "--items", "items.csv"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert r"tea ([bold]Assam\x1b[2J)" in out
    assert "removals from a cart or returns: 1." in out


def prefixes(sessions):
    """In the order of the papers' scripts: by session, and the longest first."""
    return [tuple(clicks[:end]) for clicks in sessions for end in range(len(clicks), 1, -1)]


@pytest.mark.parametrize("parts", [1, 4, 64])
def test_prepare_gives_the_papers_examples(tfrec, tmp_path, parts):
    rng = np.random.default_rng(parts)
    session = np.repeat(np.arange(600), rng.integers(1, 8, 600))
    log = pd.DataFrame({"session_id": session, "item_id": rng.zipf(1.3, len(session)).astype(str)})
    log["item_id"] = log["item_id"].mask((session > 570) & (log["item_id"] == "2"), "novel")
    log["time"] = 1_700_000_000 + 1000 * session + rng.uniform(0, 7000, len(session))
    log.to_csv(tmp_path / "log.csv", index=False)
    tfrec("prepare", tmp_path / "log.csv", "--out", tmp_path / "out", "--fraction", f"1/{parts}")

    groups = log.sort_values("time").groupby("session_id")
    ends = {own["time"].max(): own["item_id"].tolist() for _, own in groups if len(own) > 1}
    counts = Counter(item for clicks in ends.values() for item in clicks)
    ends = {end: [item for item in ends[end] if counts[item] >= 5] for end in sorted(ends)}
    ends = {end: clicks for end, clicks in ends.items() if len(clicks) > 1}
    training = [clicks for end, clicks in ends.items() if end <= max(ends) - 86_400]
    known = {item for clicks in training for item in clicks}
    test = [[i for i in clicks if i in known] for clicks in list(ends.values())[len(training) :]]
    examples = prefixes(training)
    expected = {"train": examples[-(len(examples) // parts) :], "test": prefixes(test)}
    for name, wanted in expected.items():
        table = duckdb.read_parquet(str(tmp_path / f"out/{name}.parquet")).df()
        assert sorted(prefixes(table.groupby("session_id")["item_id"].apply(list))) == sorted(
            wanted
        )
