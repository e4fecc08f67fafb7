"""The page for a comparison of models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrec_cli.report.catalogue import catalogue
from tfrec_cli.report.charts import TAIL, overlays
from tfrec_cli.report.page import write_page
from tfrec_cli.report.plots import (
    COLOURS,
    GREY,
    Json,
    Series,
    as_text,
    axis,
    chart,
    line,
    share_axis,
)
from tfrec_cli.report.wording import RECALL, basis, headline, in_order, label
from tfrec_core.vocabulary import Vocabulary

DASHES = ("solid", "dash", "dot")
LABEL_LENGTH = 20


def write_comparison_report(comparison: dict[str, Any], vocabulary: Vocabulary, path: Path) -> None:
    """Write the page. The best of the `models` is first, and each `folder` is beside `path`."""
    rows = comparison["models"]
    models = [_series(number, row) for number, row in enumerate(rows)]
    shown, with_intervals = models + _best_sellers(models), in_order(rows[0]["intervals"])
    write_page(
        "comparison.html.jinja",
        path,
        task=comparison["task"],
        sources=comparison["sources"],
        headline=headline(rows[0]["name"], rows[0]["metrics"]),
        verdict=comparison["verdict"],
        basis=basis(rows[0]["metrics"]),
        rows=rows,
        columns=in_order(dict.fromkeys([*with_intervals, RECALL, TAIL, "tail_coverage@20"])),
        models=shown,
        intervals=[_intervals(models, rows, name) for name in with_intervals],
        charts=overlays(shown),
        catalogue=catalogue(vocabulary, {}),
    )


def _series(number: int, row: Mapping[str, Any]) -> Series:
    if row["metrics"].get("model") == "pop":
        return Series(number, row["name"], row["metrics"], GREY)
    lap, place = divmod(number, len(COLOURS))
    return Series(number, row["name"], row["metrics"], COLOURS[place], DASHES[lap % len(DASHES)])


def _best_sellers(models: Sequence[Series]) -> list[Series]:
    """They join the charts, unless they are among the models already."""
    if any(model.colour == GREY for model in models):
        return []
    return [Series(len(models), "best sellers", models[0].metrics["popularity"], GREY)]


def _intervals(models: Sequence[Series], rows: Sequence[Mapping[str, Any]], name: str) -> Json:
    traces = []
    for model, row in zip(models, rows, strict=True):
        value, (low, high) = row["test"][name], row["intervals"][name]
        bar = {"array": [high - value], "arrayminus": [value - low], "color": model.colour}
        dot = line(model, [value], [model.number], error_x=bar | {"width": 0}, legendgroup="")
        dot["marker"]["size"] = 7
        traces.append(dot | {"hovertemplate": "%{fullData.name}<br>%{x}<extra></extra>"})
    y = axis(
        tickvals=[model.number for model in models],
        ticktext=[as_text(_shortened(model.name)) for model in models],
        range=[len(models) - 0.5, -0.5],
        zeroline=False,
    )
    return chart(label(name), traces, share_axis(), y, height=60 + 24 * len(models))


def _shortened(name: str) -> str:
    """Without its middle, since two variants of a model differ at the end."""
    half = LABEL_LENGTH // 2
    return name if len(name) <= LABEL_LENGTH else f"{name[:half]}…{name[1 - half :]}"
