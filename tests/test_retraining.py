"""Telling new events from old, learning them, and going on after an interruption."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console

from helpers import clubs_log, log_of, ring_log
from tfrec_core import Popularity, Run, Sessions, TfrecError, Vocabulary, memory, retrain, train
from tfrec_core.checkpoints import Checkpoint
from tfrec_core.histories import sessions_or_users
from tfrec_core.memory import Memory
from tfrec_core.reading import read_log
from tfrec_core.splitting import hold_out_new
from tfrec_core.training import fit_until_best
from tfrec_tail import TailNet
from tfrec_vae import VAE

QUIET = Console(quiet=True)


def items_at(log, places):
    return sorted(log.ids[log.codes[places]].astype(int))


@pytest.mark.parametrize(
    ("task", "columns", "remembered"),
    [
        ("sessions", ["session", "time"], 999),
        ("sessions", ["session", "time"], 30),
        ("sessions", ["user", "time"], 999),
        ("sessions", ["session"], 999),
        ("sessions", ["session"], 30),
        ("users", ["user"], 999),
    ],
)
@settings(max_examples=4)
@given(first=st.integers(0, 200))
def test_only_unseen_events_are_new_or_validated_on(
    task, columns, remembered, first, tmp_path_factory
):
    """Each event has its own item. The run has learned the first 200, and is given `first` on."""
    number = np.arange(400)
    owners = number % 40 if task == "users" else (number + 3) // 7
    log = pd.DataFrame({"session": owners, "user": owners, "item": number, "time": 1e9 + number})
    old, new = (
        sessions_or_users(read_log(part[["item", *columns]], task), 4)
        for part in (log[:200], log[first:])
    )
    vocabulary, path = Vocabulary.from_sessions(old), tmp_path_factory.mktemp("run") / "a.npz"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "MAX_CLICKS", remembered)
        Memory.of(old, vocabulary).write(path)

    merged, is_new = Memory.read(path, vocabulary, task).merge(new)
    assert items_at(merged, is_new) == list(range(200, 400))
    assert items_at(merged, ~is_new) == list(range(max(200 - remembered, 0), 200))
    examples, is_held_out = hold_out_new(merged, is_new)
    targets = items_at(examples.sessions, examples.targets)
    assert set(targets) <= set(items_at(merged, is_held_out)) <= set(range(200, 400))
    if task == "users":
        assert merged.lengths.tolist() == [10] * 40


def test_sessions_that_each_export_names_anew_are_still_known():
    log = ring_log().assign(time=lambda log: 1e9 + log.index)
    run = train(Popularity, log[:900], console=QUIET)
    again = retrain(run, later(log[500:]), force=True, console=QUIET)
    assert again.metrics["retraining"]["events_learned_before"] == 400


def test_the_model_that_is_judged_has_not_learned_the_answers(monkeypatch):
    learned = []
    monkeypatch.setattr(
        "tfrec_core.retraining.train_on_new", lambda *given, **_: learned.append(given[2]) or []
    )
    run = train(Popularity, log_of(["ab"] * 60), console=QUIET)
    again = retrain(run, later(log_of(["ab"] * 30 + ["yz"] * 30)), force=True, console=QUIET)
    assert ["z" in log.ids[log.codes] for log in learned] == [False, True]
    assert again.metrics["validation"]["recall@20"] == 0
    assert again.metrics["retraining"]["usual_score"] > 0.5  # A forced score sets no standard.


def test_popularity_carries_over_with_decay_and_the_head_is_drawn_again():
    run = train(Popularity, log_of(["ab"] * 60 + ["ac"] * 40), console=QUIET)
    newer = log_of(["cd"] * 25).assign(session_id=lambda log: log["session_id"] + 100)
    vocabulary = retrain(run, newer, settings={"head_share": 0.5}, console=QUIET).model.vocabulary
    assert (vocabulary.ids.tolist(), vocabulary.head_size) == (list("acbd"), 2)
    assert_allclose(vocabulary.counts, [100 * 0.75, 40 * 0.75 + 25, 60 * 0.75, 25])


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (ring_log(), "already learned every event"),
        (ring_log(sessions=303), "Only .* new clicks follow.*Wait for more"),
        (ring_log(seed=1).assign(time=5), "new log has times and the old one has none"),
        (log_of(["xy"] * 50), "shares no item"),
    ],
)
def test_a_log_that_cannot_be_retrained_on_says_why(log, message):
    run = train(
        Popularity, pd.concat([ring_log(), ring_log(303).query("session_id < 300")]), console=QUIET
    )
    with pytest.raises(TfrecError, match=message):
        retrain(run, log, console=QUIET)


def test_a_run_without_a_memory_needs_the_users_word():
    run = train(Popularity, ring_log(), console=QUIET)
    stored = Run(run.model, run.metrics)
    with pytest.raises(TfrecError, match=r"no learned\.npz.*--force"):
        retrain(stored, ring_log(seed=1), console=QUIET)
    again = retrain(stored, ring_log(seed=1), force=True, console=QUIET)
    assert again.metrics["retraining"]["new_events"] == len(ring_log(seed=1))


def run_of(model, log, epochs):
    """A run for the cost of one compilation."""
    model.fit(log, epochs=epochs, verbose=0)
    metrics = {
        "protocol": {"min_item_clicks": 1},
        "validation": dict.fromkeys(("recall@20", "mrr@20", "ndcg@100"), 0.9),
    }
    learned = sessions_or_users(read_log(log, model.config.task), 4)
    return Run(model, metrics, Memory.of(learned, model.vocabulary))


def later(log):
    return log.assign(session_id=log["session_id"] + 1000)


def test_tailnet_learns_new_items_keeps_the_old_and_refuses_a_scrambled_log():
    small = {"dim": 16, "units": 16, "attention_units": 4, "max_length": 5, "learning_rate": 0.03}
    run = run_of(TailNet.for_log(ring_log(), **small), ring_log(), 8)
    newer = later(log_of([["i3", "i4"], ["fresh", "novel"]] * 40))
    model = retrain(run, pd.concat([ring_log(), newer]), console=QUIET).model
    assert model.recommend([["fresh"], ["i17"]], k=1)["item_id"].tolist() == ["novel", "i18"]
    assert "fresh" not in run.model.vocabulary.ids

    scrambled = later(ring_log(seed=1))
    scrambled["item_id"] = np.random.default_rng(0).permutation(scrambled["item_id"])
    with pytest.raises(TfrecError, match="look unlike the earlier ones"):
        retrain(run, scrambled, console=QUIET)
    with pytest.raises(TfrecError, match="change its weights' shapes"):
        retrain(run, newer, settings={"dim": 8}, console=QUIET)


def test_the_vae_joins_a_users_new_positives_to_their_history():
    log = clubs_log()
    run = run_of(VAE.for_log(log, dim=16, links=9, path_share=0.5), log, 5)
    newer = pd.DataFrame({"user_id": [f"u0-{n}" for n in range(0, 240, 8)], "item_id": "fresh"})
    again = retrain(run, pd.concat([log[-9:], newer]), force=True, console=QUIET)
    assert again.metrics["retraining"]["new_events"] == 30
    club = again.model.recommend([[f"i{n}" for n in range(9)], [f"i{n}" for n in range(10, 19)]], 2)
    assert set(club["item_id"][:2]) == {"fresh", "i9"}
    assert club["item_id"][2] == "i19"


def test_resuming_restores_the_weights_the_optimizer_and_the_best_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrec_core.checkpoints.MAX_BYTES_PER_SECOND", float("inf"))
    sessions, states = Sessions.read(ring_log()), []

    def interrupted_in(epoch, scores, identity="same"):
        model = VAE.for_log(sessions, dim=4, links=0)

        def step(iterator):
            if model.optimizer.iterations.numpy() == (epoch - 1) * len(model.dataset(sessions)):
                states.append([v.numpy() for v in (*model.weights, *model.optimizer.variables)])
                raise KeyboardInterrupt
            return compiled(iterator)

        model.compile(jit_compile=False)
        model.make_train_function()
        compiled = model.train_function
        monkeypatch.setattr(
            model, "make_train_function", lambda: setattr(model, "train_function", step)
        )
        checkpoint = Checkpoint(tmp_path / "state.npz", identity, resumes=True)
        return fit_until_best(model, sessions, lambda: {"a": scores.pop(0)}, 4, QUIET, checkpoint)

    for scores in ([0.5, 0.1], []):
        with pytest.raises(KeyboardInterrupt):
            interrupted_in(3, scores)
    for before, after in zip(*states, strict=True):
        assert_allclose(before, after, atol=1e-6)
    history, best_epoch = interrupted_in(9, [0.2, 0.3])
    assert_array_equal([epoch["score"] for epoch in history], [0.5, 0.1, 0.2, 0.3])
    assert best_epoch == 1
    with pytest.raises(TfrecError, match="other data, settings or seed"):
        interrupted_in(9, [], identity="other")
