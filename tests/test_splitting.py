import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import log_of, ring_log
from tfrec_core import Sessions, TfrecError, Vocabulary, synthetic_shop
from tfrec_core.examples import NextClicks
from tfrec_core.splitting import drop_rare_items, period_starts


@given(st.integers(0, 999), st.sampled_from([1, 5, 10**6]))
def test_periods_follow_one_clock_and_share_no_example(seed, distinct_times):
    rng = np.random.default_rng(seed)
    times = rng.integers(distinct_times, size=200)
    log = pd.DataFrame({"session": rng.integers(30, size=200), "item": range(200), "time": times})
    sessions = Sessions.read(log)
    validation_start, test_start = period_starts(sessions, 2)
    periods = [
        NextClicks(sessions.before(validation_start)),
        NextClicks.since(sessions.before(test_start), validation_start),
        NextClicks.since(sessions, test_start),
    ]
    training, validation, test = (
        sessions.ids[period.sessions.codes[period.targets]].astype(int) for period in periods
    )
    assert len({*training, *validation, *test}) == sum(map(len, periods)) == len(sessions.targets)
    assert len(validation) == len(test) == len(sessions.targets) // 10
    assert times[training].max() <= times[validation].min()
    assert times[validation].max() <= times[test].min()


def test_without_times_the_last_sessions_are_held_out():
    sessions = Sessions.read(log_of([f"a{n}", f"b{n}"] for n in range(20)))
    held_out = NextClicks.since(sessions, period_starts(sessions, 1)[0]).sessions
    assert held_out.ids[held_out.codes].tolist() == ["a18", "b18", "a19", "b19"]


def test_the_vocabulary_falls_by_popularity_and_keeps_every_item():
    vocabulary = Vocabulary.from_sessions(Sessions.read(log_of(["abcb", "bcd", "e"])))
    assert vocabulary.ids.tolist() == list("bceda")
    assert vocabulary.counts.tolist() == [3, 2, 1, 1, 1]
    assert vocabulary.head_size == 1


def test_rare_items_are_dropped_on_request():
    sessions = drop_rare_items(Sessions.read(log_of(["abcb", "bcd", "eb"])), 2)
    assert "".join(sessions.ids[sessions.codes]) == "bcbbcb"
    assert sessions.counts()["sessions_too_short"] == 1


def test_too_little_data_names_the_step():
    with pytest.raises(TfrecError, match="Lower --min-item-clicks"):
        drop_rare_items(Sessions.read(ring_log()), 1000)
    with pytest.raises(TfrecError, match="Only 2 clicks follow"):
        period_starts(Sessions.read(log_of(["abc"])), 1)
    with pytest.raises(TfrecError, match="two different items"):
        Vocabulary.from_sessions(Sessions.read(log_of(["aaa"])))


def test_the_synthetic_shop_is_seeded_and_its_shoppers_differ_in_taste():
    log = synthetic_shop()
    assert log.equals(synthetic_shop())
    assert not log.equals(synthetic_shop(seed=1))
    vocabulary = Vocabulary.from_sessions(Sessions.read(log))
    log["is_tail"] = vocabulary.indices(log["item_id"]) >= vocabulary.head_size
    assert 0.1 < log["is_tail"].mean() < 0.4
    clicks = log.groupby("session_id")["is_tail"]
    first, second = clicks.nth(0).to_numpy(), clicks.nth(1).to_numpy()
    assert second[first].mean() > 2 * second[~first].mean()
