"""The page for one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfrec_cli.report.catalogue import catalogue
from tfrec_cli.report.charts import TAIL, overlays
from tfrec_cli.report.page import write_page
from tfrec_cli.report.plots import BLUE, GREY, Json, Series, axis, chart
from tfrec_cli.report.samples import sample_lists, some_of
from tfrec_cli.report.wording import RECALL, basis, columns, headline, in_order
from tfrec_core.runs import Run
from tfrec_core.sessions import Sessions

SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
"""The table of settings has the frontier's nearest point to each of these."""
KL_USERS = 500


def write_run_report(run: Run, log: Sessions, path: Path) -> None:
    """Write the page. A few histories of `log` appear on it, without their ids."""
    metrics = run.metrics
    name = metrics.get("model", type(run.model).__name__)
    models = [Series(0, name, metrics), Series(1, "best sellers", metrics["popularity"], GREY)]
    write_page(
        "run.html.jinja",
        path,
        name=name,
        metrics=metrics,
        task=metrics["protocol"]["task"],
        sources=metrics.get("sources", {}),
        headline=headline(name, metrics),
        basis=basis(metrics),
        rows=in_order(metrics["test"]),
        columns=columns(name, metrics).items(),
        models=models,
        charts=overlays(models),
        catalogue=catalogue(run.model.vocabulary, run.titles),
        settings=_settings(metrics),
        latent=_latent(run, log),
        samples=sample_lists(run, log),
    )


def _settings(metrics: Mapping[str, Any]) -> list[Json]:
    """A few points of the frontier, one for each whole percentage of tail at most."""
    if not (points := metrics.get("frontier")):
        return []
    chosen = {**metrics["validation"], "tail_boost": metrics["boosts"]["validation"]}
    nearest = [min(points, key=lambda point: abs(point[TAIL] - share)) for share in SHARES]
    plain = next(point for point in points if not point["tail_boost"])
    rows = {round(point[TAIL], 2): point for point in (*nearest, plain, chosen)}
    return [
        {**point, "change": point[RECALL] - plain[RECALL], "is_chosen": point is chosen}
        for _, point in sorted(rows.items())
    ]


def _latent(run: Run, log: Sessions) -> Json | None:
    if not hasattr(run.model, "kl_per_unit"):
        return None
    nats = sorted(run.model.kl_per_unit(some_of(log, KL_USERS)).tolist(), reverse=True)
    bars = {
        "type": "bar",
        "x0": 1,
        "y": nats,
        "marker": {"color": BLUE, "line": {"width": 0}},
        "hovertemplate": "%{y:.3f} nats<extra></extra>",
    }
    x = axis("Latent units, from the busiest", showgrid=False)
    return chart("KL, in nats", [bars], x, axis(), height=220, bargap=0.2 if len(nats) < 65 else 0)
