import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console
from scipy import sparse

from helpers import USER_MODELS, clubs_log, each_of, random_model, ring_log
from reference import sigmoid, softmax
from tfrec_cli.models import MODELS
from tfrec_core import Hardware, Histories, TfrecError, evaluate, train
from tfrec_core.reading import read_log
from tfrec_core.training import catch_up
from tfrec_tail import TailNet
from tfrec_vae import (
    ANNEALED,
    CDAE,
    CSLIM,
    EASE,
    FREE_BITS,
    PLAIN,
    VAE,
    item_path,
    item_to_item,
    links,
    slim,
)
from tfrec_vae.ease import ease_weights
from tfrec_vae.pipeline import history_dataset

QUIET = Console(quiet=True)
LIKES = (np.random.default_rng(0).random((60, 11)) < np.linspace(0.7, 0.1, 11)).astype("float32")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(item_to_item, "BLOCK", 4)
    monkeypatch.setattr(slim, "BLOCK", 4)
    monkeypatch.setattr(links, "BLOCK", 4)


@pytest.mark.parametrize("name", each_of(USER_MODELS, "vae", "ease", "cslim"))
def test_every_model_finds_the_clubs_of_unseen_users_and_is_saved_whole(name, tmp_path):
    model_class, preset = MODELS[name].load()
    model = model_class.for_log(clubs_log(), **preset)
    model.fit(clubs_log(), epochs=15, verbose=0)
    assert evaluate(model, clubs_log(seed=1), k=4)["recall@4"] > 0.95

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    history = np.array([[-1, 3, 14]])
    assert_allclose(loaded.predict(history, verbose=0)["scores"], model(history)["scores"], 1e-4)


@pytest.mark.parametrize("likelihood", ["bernoulli", "multinomial"])
@pytest.mark.parametrize("hidden", [0, 5])
def test_the_vae_is_its_equations(likelihood, hidden, monkeypatch):
    monkeypatch.setattr(item_path, "LINKS_AT_ONCE", 18)
    model = random_model("vae", likelihood=likelihood, hidden=hidden)
    x = np.isin(range(30), [2, 8, 25]).astype(float)

    def affine(layer, inputs):
        return inputs @ layer.kernel.numpy() + layer.bias.numpy()

    table = model.embeddings.numpy()
    summary = x @ table / np.sqrt(3) + model.input_bias.numpy()
    mean = affine(model.to_code, np.tanh(summary)) if hidden else summary
    query = np.tanh(affine(model.from_code, mean)) if hidden else mean
    logits = table @ query + model.item_bias.numpy() + np.log(model.vocabulary.counts / 1000)
    p = sigmoid(logits) if likelihood == "bernoulli" else softmax(logits)
    likelihoods = np.where(x, p, 1 - p if likelihood == "bernoulli" else 1)
    log_variance = affine(model.to_log_variance, np.tanh(summary))
    kl = np.sum(mean**2 + np.exp(log_variance) - log_variance - 1) / 2

    batch = {"items": np.uint8([x]), "users": np.int32([0])}
    loss = model.batch_loss(batch, training=False)
    assert float(loss) == pytest.approx(-np.log(likelihoods).sum() + 0.1 * kl, 1e-4)
    history = np.array([[-1, 8, 2, 8, 25]])
    assert_allclose(model.parts()["variational_part"](history)["scores"][0], np.log(p), atol=1e-4)
    path, p = model.item_path, 0.6 * p * (1 if likelihood == "bernoulli" else 3)
    np.add.at(p, path.targets.numpy()[x > 0], 0.4 * path.strengths.numpy()[x > 0])
    assert_allclose(model(history)["scores"][0], np.log(p / 2 + np.hypot(p / 2, 1e-3)), atol=1e-3)


def test_ease_is_a_ridge_regression_for_each_item(small_blocks):
    weights = ease_weights(item_to_item.gram(sparse.csr_array(LIKES)), l2=3)
    for item in range(11):
        others = np.delete(LIKES, item, axis=1)
        ridge = np.linalg.solve(others.T @ others + 3 * np.eye(10), others.T @ LIKES[:, item])
        assert_allclose(weights[:, item], np.insert(ridge, item, 0), atol=1e-5)


def test_slim_meets_the_conditions_of_its_optimum(small_blocks):
    l2 = np.arange(1, 12)
    weights = slim.slim_weights(LIKES.T @ LIKES, l1=1, l2=l2, tolerance=0).toarray()
    slopes = LIKES.T @ (LIKES @ weights - LIKES) + 1 + l2[:, None] * weights
    assert weights.min() == 0 == weights.trace()
    assert 20 < np.count_nonzero(weights) < 100
    assert_allclose(slopes[weights > 0], 0, atol=1e-3)
    assert slopes[(weights == 0) & ~np.eye(11, dtype=bool)].min() > 0


def test_item_features_link_items_that_no_user_links():
    def after_i3(**settings):
        model = CSLIM.for_log(clubs_log(), l1=0, **settings)
        model.fit(clubs_log())
        return model.recommend([["i3"]], k=1, exclude=[f"i{n}" for n in range(10)])["item_id"][0]

    assert after_i3(item_features={"red": ["i3", "i77", "unknown"]}) == "i77" != after_i3()
    with pytest.raises(TfrecError, match="share no item with the log"):
        after_i3(item_features={"red": ["3", "77"]})


def test_a_catalogue_too_large_for_memory_is_refused_at_once():
    log = pd.DataFrame({"user": 1, "item": range(500_000)})
    with pytest.raises(TfrecError, match=r"500,000 items needs [\d,.]+ GB.*--min-item-clicks"):
        EASE.for_log(log)
    with pytest.raises(TfrecError, match="500,000 items"):
        train(CSLIM, log)
    with pytest.raises(TfrecError, match="Lower max_group"):
        VAE.for_log(log, dim=1, links=1, max_group=10**6)


def dense(targets, strengths):
    matrix = np.zeros((len(targets),) * 2)
    np.add.at(matrix, (np.arange(len(targets))[:, None], targets), strengths)
    return matrix


def test_the_paths_weights_solve_its_weighted_regression(monkeypatch):
    monkeypatch.setattr(links, "TOLERANCE", 0)
    x, counts = LIKES[LIKES.any(axis=1)], LIKES.sum(axis=0)
    lengths = x.sum(axis=1)
    weights = links.path_weights(sparse.csr_array(x), np.arange(11)).toarray()
    weights /= (counts[:, None] / counts) ** 0.1
    by_user = lengths**-0.5 / np.average(lengths**-0.5, weights=lengths)
    l2 = lengths.mean() / 2 + 0.3 * counts
    slopes = (x.T * by_user) @ (x @ weights - x) + 1 + l2[:, None] * weights
    assert np.count_nonzero(weights) > 20
    assert_allclose(slopes[weights > 0], 0, atol=1e-3)


def test_dropout_hides_an_item_from_the_encoder_but_not_from_the_loss():
    model, marks = random_model("dae"), np.zeros((1, 30), np.uint8)
    marks[0, [2, 8, 25]] = [2, 1, 2]
    p = np.exp(model(np.array([[2, 25]]))["scores"].numpy())
    loss = model.batch_loss({"items": marks, "users": np.int32([0])}, training=True)
    assert float(loss) == pytest.approx(-np.log(np.where(marks, p, 1 - p)).sum(), 1e-4)


@pytest.mark.parametrize("best", [25, 200, 1600])
def test_an_open_setting_takes_the_value_that_validates_best(best):
    model, fixed = EASE.for_log(clubs_log()), EASE.for_log(clubs_log(), l2=best)
    log = Histories.of(read_log(clubs_log(), "users"))
    model.solve(log, lambda tried: -abs(float(tried.removeprefix("l2=")) - best))
    fixed.solve(log)
    assert model.config.l2 == best
    assert_array_equal(model.pairs.numpy(), fixed.pairs.numpy())


def test_catching_up_teaches_the_network_a_club_that_only_new_users_have():
    old = clubs_log(clubs=7)
    new = clubs_log(users=240, seed=1).query("item_id.str.fullmatch('i7.')", engine="python")
    model = VAE.for_log(old, dim=16, links=0, learning_rate=0.3)
    log = Histories.of(read_log(pd.concat([old, new]), "users"))
    model = catch_up(model, log, np.arange(len(log)) >= 240, QUIET, Hardware())
    shown = model.recommend([["i71", "i72", "i73", "i74", "i75"]], k=5)["item_id"]
    assert set(shown) == {"i70", "i76", "i77", "i78", "i79"}


def test_the_path_keeps_each_items_strongest_links(small_blocks):
    likes = sparse.csr_array(LIKES)
    weights = links.path_weights(likes, np.arange(11)).toarray()
    third_strongest = np.sort(weights)[:, -3:-2]
    kept = dense(*links.strongest_links(likes, LIKES.T, links=3, max_group=11))
    assert_allclose(kept, weights * (weights >= third_strongest))


def test_a_large_catalogue_is_solved_in_groups_of_alike_items(small_blocks):
    likes, is_odd = sparse.csr_array(LIKES), np.arange(11) % 2 == 1
    vectors = np.stack([is_odd, ~is_odd], axis=1).astype(float)
    kept = dense(*links.strongest_links(likes[:, :10], vectors, links=10, max_group=8))
    assert not kept[np.ix_([2, 4, 6, 8], [3, 5, 7, 9])].any()
    shared = []
    for group in ([0, 1, 2, 4, 6, 8], [0, 1, 3, 5, 7, 9]):
        weights = links.path_weights(likes[:, :10], np.array(group)).toarray()
        assert_allclose(kept[np.ix_(group, group)][2:], weights[2:], atol=1e-6)
        assert_allclose(kept[np.ix_(group, group)][:, 2:], weights[:, 2:], atol=1e-6)
        shared.append(np.allclose(kept[:2, :2], weights[:2, :2], atol=1e-6))
    assert sum(shared) == 1


def test_batches_hold_every_user_with_fresh_dropout():
    dataset = history_dataset(sparse.csr_array(LIKES), batch_size=16, dropout=0.25, seed=0)
    learnable = np.flatnonzero(LIKES.sum(axis=1) >= 2)
    epochs = []
    for _ in range(2):
        users, items = (
            np.concatenate(part)
            for part in zip(*((b["users"], b["items"]) for b in dataset), strict=True)
        )
        assert_array_equal(items > 0, LIKES[users])
        assert np.mean(items[items > 0] == 1) == pytest.approx(0.25, abs=0.08)
        assert len(users) == 64
        distinct, firsts = np.unique(users, return_index=True)
        assert_array_equal(distinct, learnable)
        epochs.append((users, items[firsts]))
    assert all(np.any(first != second) for first, second in zip(*epochs, strict=True))


@pytest.mark.thorough
def test_the_plain_objective_collapses_and_each_remedy_helps():
    """With two items each, a user's club is worth less than the KL divergence of telling it."""
    log = clubs_log(users=640, clubs=40).groupby("user_id").head(2)

    def last_epoch(**settings):
        model = VAE.for_log(log, dim=8, hidden=16, **settings | {"weight_decay": 1})
        history = model.fit(log, epochs=30, verbose=0).history
        return {name: values[-1] for name, values in history.items()}

    plain = last_epoch(**PLAIN)
    assert plain["kl"] < 0.05
    assert plain["active_units"] == 0
    for remedy in (last_epoch(**ANNEALED), last_epoch(**FREE_BITS)):
        assert remedy["kl"] > 0.3
        assert remedy["active_units"] >= 2
        assert remedy["reconstruction"] < plain["reconstruction"] - 0.5


def test_annealing_spans_the_first_run_and_resumes_after_loading(tmp_path):
    model = VAE.for_log(clubs_log(), **ANNEALED, dim=4)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    betas = model.fit(clubs_log(), epochs=4, callbacks=[checkpoint], verbose=0).history["beta"]
    assert betas == pytest.approx([15 / 64, 31 / 64, 47 / 64, 63 / 64])
    loaded = keras.saving.load_model(tmp_path / "2.keras")
    assert loaded.fit(clubs_log(), epochs=3, verbose=0).history["beta"] == pytest.approx(
        [*betas[2:], 1]
    )


def test_the_papers_optimizer_settings():
    paper = {"batch_size": "128", "learning_rate": "0.001", "decay_epochs": "15"}
    model = VAE.for_log(clubs_log(), **PLAIN | paper)
    assert [len(batch["items"]) for batch in model.dataset(clubs_log())] == [128, 128]
    optimizer, rates = model.default_optimizer(), []
    for step in (0, 29, 30, 60):
        optimizer.iterations.assign(step)
        rates.append(float(optimizer.learning_rate))
    assert rates == pytest.approx([0.001, 0.001, 0.000975, 0.000975 * 0.975])


def test_cdae_learns_user_vectors_but_serves_and_keeps_none():
    model = CDAE.for_log(clubs_log(), dim=4)
    model.fit(clubs_log(), verbose=0)
    assert np.abs(model.users.embeddings.numpy()).sum(axis=1).all()
    copy = model.with_vocabulary(model.vocabulary)
    assert copy.users is None
    pd.testing.assert_frame_equal(copy.recommend([["i3"]]), model.recommend([["i3"]]))


def test_held_out_users_are_tested_unseen_and_then_learned():
    log = clubs_log()
    log = pd.concat([log, log.drop_duplicates("user_id").assign(item_id=lambda t: t.user_id)])
    run = train(VAE, log, settings={"dim": 16}, epochs=5, console=QUIET)
    counts = run.metrics["data"]
    assert [counts[f"{part}_examples"] for part in ("training", "validation", "test")] == [
        192,
        24,
        24,
    ]
    assert counts["test_targets_unknown"] > 0  # each user has an item of their own
    assert len(run.model.vocabulary) == 80 + 240
    assert run.metrics["config"]["path_share"] == pytest.approx(run.model.item_path.share.numpy())
    assert run.model.item_path.strengths.numpy()[:80].any(axis=1).all()


def test_open_settings_are_chosen_without_the_test_log():
    first, second = (
        train(EASE, clubs_log(), test, console=QUIET)
        for test in (clubs_log(seed=1), clubs_log(seed=2).assign(user_id=np.arange(1680) % 99))
    )
    for key in ("config", "validation"):
        assert first.metrics[key] == second.metrics[key]
    assert first.metrics["test"] != second.metrics["test"]


def test_a_test_log_of_the_training_users_is_refused():
    with pytest.raises(TfrecError, match="100% of the test log's positives"):
        train(EASE, clubs_log(), clubs_log()[:700], console=QUIET)


def test_checkpoints_hold_the_item_path_and_a_little_more_data_leaves_it(tmp_path):
    log, more = clubs_log(), clubs_log(users=3, seed=1)
    model = VAE.for_log(log, dim=4)
    model.fit(log, callbacks=[keras.callbacks.ModelCheckpoint(tmp_path / "m.keras")], verbose=0)
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    pd.testing.assert_frame_equal(loaded.recommend([["i3"]]), model.recommend([["i3"]]))
    model.fit(more, verbose=0)
    assert_array_equal(model.item_path.strengths.numpy(), loaded.item_path.strengths.numpy())

    ease = EASE.for_log(log)
    ease.fit(log)
    with pytest.raises(TfrecError, match="old rows together with the new"):
        ease.fit(more)


@pytest.mark.thorough
def test_a_model_can_take_the_other_task():
    run = train(EASE, ring_log(), settings={"task": "sessions"}, console=QUIET)
    assert run.metrics["test"]["recall@20"] > 0.9
    assert not run.model.excludes_seen()
    model = TailNet.for_log(clubs_log(), task="users", dim=16, max_length=6)
    model.fit(clubs_log(), epochs=5, verbose=0)
    assert evaluate(model, clubs_log(seed=1), k=4)["recall@4"] > 0.9
