import os
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import clubs_log, random_model, ring_log, vocabulary_of
from tfrec_cli.report import write_comparison_report, write_run_report
from tfrec_cli.report.catalogue import catalogue
from tfrec_cli.report.wording import basis, headline
from tfrec_core import Vocabulary
from tfrec_core.histories import read_for
from tfrec_core.popularity import Popularity
from tfrec_core.protocol import train
from tfrec_core.retraining import retrain
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions

HOSTILE = "</script><b id=x>'\"&amp;<!--%{y}{{7*7}}"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
EPOCHS = [{"loss": 3 - n / 2, "recall@20": n / 9, "mrr@20": n / 20} for n in range(1, 4)]


@pytest.fixture(scope="module")
def browser():
    if lock := os.environ.get("CHROMIUM_LOCK"):  # `.ci/run` holds it while it installs Chromium.
        subprocess.run(["flock", lock, "true"], check=True)
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        (pytest.fail if lock else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@contextmanager
def opened(browser, path, charts):
    """The page on a phone, with the checks that every page must pass."""
    page, problems, requests = browser.new_page(viewport={"width": 375, "height": 700}), [], []
    page.context.set_offline(True)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert page.locator(".chart").count() == charts
    assert page.locator(".chart:has(.js-line, .point)").count() == charts
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    yield page
    assert not page.locator("#x").count()
    assert (problems, requests) == ([], [path.as_uri()])
    page.close()


def hover_text(page, section):
    page.eval_on_selector(
        f"{section} .chart", "chart => Plotly.Fx.hover(chart, [{curveNumber: 0, pointNumber: 0}])"
    )
    return page.text_content(f"{section} .hovertext")


@pytest.fixture(scope="module")
def log():
    return Sessions.read(ring_log())


@pytest.fixture(scope="module")
def pop(log):
    run = train(Popularity, log)
    sources = {"data": {"name": HOSTILE + "\udcff", "synthetic": True}}
    run.metrics.update(model="pop", sources=sources)
    return run


def trained(metrics, name):
    """Those of `pop`, as if they had come from epochs, and a tail share had been asked for."""
    frontier = [
        {"tail_boost": n, "tail@20": n / 20, "recall@20": 0.5 - n / 100, "tail_coverage@20": n / 20}
        for n in range(20)
    ]
    return metrics | {
        "model": name,
        "history": EPOCHS,
        "best_epoch": 2,
        "frontier": frontier,
        "validation": {"tail@20": 0.33, "recall@20": 0.434, "tail_coverage@20": 0.6},
        "config": {"tail_boost": 7},
        "boosts": {"validation": 6.6},
        "protocol": metrics["protocol"] | {"tail_share": 0.33},
        "unboosted": {"test": metrics["test"]},
    }


def test_a_session_run_shows_hostile_text_as_text(browser, pop, log, tmp_path):
    vocabulary, path = pop.model.vocabulary, tmp_path / "report.html"
    titles = dict.fromkeys(vocabulary.ids, HOSTILE + "w" * 80)
    metrics = trained(pop.metrics, HOSTILE)
    write_run_report(Run(pop.model, metrics, titles=titles), log, path)
    with opened(browser, path, charts=13) as page:
        assert page.text_content("h1") == headline(HOSTILE, metrics)
        assert page.title() == f"{HOSTILE} on {HOSTILE}?"
        assert "Synthetic" in page.text_content("header")
        assert set(page.locator("#samples bdi").all_text_contents()) == {HOSTILE + "w" * 80}
        assert hover_text(page, "#popularity").startswith(HOSTILE)
        assert hover_text(page, "#learning").startswith(HOSTILE)
        chosen = " ".join(page.text_content("#frontier .chosen").split())
        assert chosen == "0.33 in use 43.4% −6.6 60.0% 6.6"
        assert page.locator("#frontier tbody tr").count() == 10
        assert "asked for 33.0% tail" in page.text_content("#frontier")


def test_a_vae_run_has_its_units_and_true_lists(browser, tmp_path):
    users = read_for(random_model("vae").config, clubs_log())
    run, path = train(Popularity, users), tmp_path / "report.html"
    vocabulary = run.model.vocabulary
    vae = random_model("vae", vocabulary)
    write_run_report(Run(vae, trained(run.metrics, "vae")), users, path)
    with opened(browser, path, charts=14) as page:
        assert page.locator("#latent .point").count() == vae.config.dim
        assert "Synthetic" not in page.text_content("header")
        assert "u0-" not in page.text_content("main")
        sample = page.locator("#samples article").first
        expected = vae.recommend([sample.locator("ul bdi").all_text_contents()], k=6)
        assert sample.locator("ol li").all_text_contents() == [
            row.item_id + " tail" * row.is_tail for row in expected.itertuples()
        ]


@pytest.mark.parametrize("hidden", [0, 5])
def test_the_units_add_up_to_the_kl_that_training_reports(hidden):
    vae = random_model("vae", vocabulary_of(80), hidden=hidden)
    users = read_for(vae.config, clubs_log(users=16))
    vae.batch_loss({"items": vae.positives(users).toarray(), "users": None}, training=False)
    kl = float(vae.latent.statistics.result()["kl"])
    assert vae.kl_per_unit(users).sum() == pytest.approx(kl, rel=1e-4)


def test_a_comparison_of_sixteen(browser, pop, tmp_path):
    def row(name, recall):
        test = pop.metrics["test"] | {"recall@20": recall}
        return {
            "name": name,
            "folder": None if name == "m0" else name,
            "test": test,
            "intervals": {key: [0, 1] for key in ("recall@20", "mrr@20")},
            "seconds": 1.5,
            "epoch_seconds": None if name == "m0" else 0.5,
            "parameters": 1000,
            "bytes": 4000,
            "metrics": trained(pop.metrics, name) | {"test": test},
        }

    names = [*(f"m{number}" for number in range(13)), "javascript:a#b", "<b id=x>&lt;", HOSTILE]
    comparison = {
        "task": "sessions",
        "sources": pop.metrics["sources"],
        "test_examples": 90,
        "verdict": HOSTILE,
        "models": [row(name, number / 16) for number, name in enumerate(names)][::-1],
    }
    write_comparison_report(comparison, pop.model.vocabulary, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", charts=14) as page:
        assert page.text_content("h1").startswith(f"{HOSTILE} beats")
        assert page.text_content(".verdict") == HOSTILE
        assert "<b id=x>&lt;" in page.locator("#intervals .ytick").all_text_contents()
        links = page.eval_on_selector_all("main a", "links => links.map((link) => link.href)")
        assert links[2] == (tmp_path / "javascript:a#b/report.html").as_uri()
        assert len(links) == 15
        faint = page.locator("#learning .chart").first.locator(".js-line[style*='width: 1px']")
        assert faint.count() == 11
        page.get_by_role("button", name="m0").dispatch_event("click")
        assert faint.count() == 10


def test_runs_without_epochs_have_no_learning_curves(pop, log, tmp_path):
    newer = Sessions.read(ring_log(seed=1).assign(session_id=lambda rows: rows.session_id + 999))
    retrained = retrain(pop, newer, force=True)
    lone_clicks = log.select(log.starts[:2])
    for run, shown in ((pop, lone_clicks), (retrained, newer)):
        write_run_report(run, shown, tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert 'id="learning"' not in page
        assert ("before retraining" in page) == (run is not pop)


def metrics_with(ours, theirs, model="m", task="sessions", examples=10_000, boost=0, own=False):
    return {
        "model": model,
        "config": {"tail_boost": boost},
        "protocol": {"task": task, "test_is_of_exported_model": own},
        "data": {"test_examples": examples},
        "test": {"recall@20": ours},
        "popularity": {"test": {"recall@20": theirs}},
    }


@pytest.mark.parametrize(
    ("metrics", "start", "end"),
    [
        (metrics_with(0.6, 0.2), "beats", "click 60.0% of the time, against 20.0%."),
        (metrics_with(0.1, 0.2), "does worse than", "10.0% of the time, against 20.0%."),
        (metrics_with(0.2, 0.2001), "ties with", "20.0% of the time, as theirs does."),
        (metrics_with(0.0, 0.0), "ties with", "0.0% of the time, as theirs does."),
        (metrics_with(0.3, 0.0), "beats", "30.0% of the time, against 0.0%."),
        (metrics_with(0.0003, 0.0), "is too close", "0.030% of the time, against 0.0%."),
        (metrics_with(0.3, 0.2, examples=30), "is too close", "against 20.0%."),
        (metrics_with(1.0, 0.0, examples=1), "is too close", "against 0.0%."),
        (metrics_with(0.2, 0.2, "pop"), "shows the best sellers", "20.0% of the time."),
        (metrics_with(0.1, 0.2, "pop", boost=2), "does worse than", "against 20.0%."),
        (metrics_with(0.4, 0.2, task="users"), "beats", "hidden favourites, against 20.0%."),
    ],
)
def test_the_top_sentence(metrics, start, end):
    sentence = headline("It", metrics)
    assert sentence.startswith(f"It {start}")
    assert sentence.endswith(end)


def test_it_says_whether_the_figures_are_the_exported_models():
    assert "the exported model itself" in basis(metrics_with(0, 0, own=True))
    assert "before the model learned" in basis(metrics_with(0, 0))


def test_the_popularity_curve_is_thinned_but_keeps_its_ends():
    items = 100_000
    vocabulary = Vocabulary(np.arange(items).astype(str), items // np.arange(1, items + 1), 20_000)
    head, tail = (trace["x"] for trace in catalogue(vocabulary, {})["chart"]["data"])
    assert (head[:3], head[-1], tail[0], tail[-1]) == ([1, 2, 3], 20_000, 20_001, items)
    assert len(head) + len(tail) <= 400
