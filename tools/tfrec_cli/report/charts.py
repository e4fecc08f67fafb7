"""The charts that overlay models: one beside the best sellers, or all those of a comparison."""

from collections.abc import Sequence

from tfrec_cli.report.plots import Json, Series, axis, chart, line, ring, share_axis
from tfrec_cli.report.wording import RECALL, label

TAIL = "tail@20"


def overlays(models: Sequence[Series]) -> dict[str, list[Json]]:
    """The charts of each section. One that no model has the figures for has none."""
    sections = {
        "frontier": [_frontier(models, name) for name in (RECALL, "tail_coverage@20")],
        "by_k": [
            _by_k(models, name) for name in ("recall", "mrr", "tail", "coverage", "tail_coverage")
        ],
        "groups": [
            _by_group(models, "by_popularity", "targets", "The target\u2019s popularity"),
            _by_group(models, "by_history_length", "examples", "Items in the history"),
        ],
        "learning": [_by_epoch(models, name) for name in (RECALL, "mrr@20", "ndcg@100", "loss")],
    }
    return {name: [each for each in charts if each["data"]] for name, charts in sections.items()}


def _frontier(models: Sequence[Series], name: str) -> Json:
    traces = []
    for model in models:
        if points := model.metrics.get("frontier"):
            chosen = model.metrics["validation"]
            traces.append(line(model, (p[TAIL] for p in points), (p[name] for p in points)))
            traces.append(ring(model, chosen[TAIL], chosen[name]))
    x = share_axis("Tail share of a list", rangemode="tozero", nticks=7)
    return chart(label(name), traces, x, share_axis(rangemode="tozero"), height=300)


def _by_k(models: Sequence[Series], name: str) -> Json:
    traces = [
        line(model, (row["k"] for row in rows), (row[name] for row in rows))
        for model in models
        if (rows := model.metrics.get("breakdown", {}).get("by_k"))
    ]
    y = share_axis(rangemode="tozero")
    return chart(label(f"{name}@k"), traces, axis("Length of the list, k"), y, height=220)


def _by_group(models: Sequence[Series], key: str, counted: str, title: str) -> Json:
    traces = []
    for model in models:
        rows = [row for row in model.metrics.get("breakdown", {}).get(key, []) if row[counted]]
        if rows:
            trace = line(model, (row["group"] for row in rows), (row["recall"] for row in rows))
            trace["hovertext"] = [f"{row[counted]:,} {counted}" for row in rows]
            trace["hovertemplate"] = "%{fullData.name}<br>%{y} of %{hovertext}<extra></extra>"
            traces.append(trace | {"type": "bar"} if len(models) <= 2 else trace)
    x, y = axis(title, type="category", showgrid=False), share_axis(rangemode="tozero")
    return chart(label(RECALL), traces, x, y, height=300, bargap=0.3)


def _by_epoch(models: Sequence[Series], name: str) -> Json:
    traces, longest = [], 0
    # Each model has a loss of its own kind, so two on one scale would mislead.
    trained = [model for model in models if model.metrics.get("best_epoch")]
    for model in [] if name == "loss" and len(trained) > 1 else trained:
        if values := [epoch[name] for epoch in model.metrics["history"] if name in epoch]:
            kept, longest = model.metrics["best_epoch"], max(longest, len(values))
            traces.append(line(model, range(1, len(values) + 1), values, mode="lines"))
            traces.append(ring(model, kept, values[kept - 1]))
    x = axis("Epoch", dtick=1) if longest < 8 else axis("Epoch")
    if name == "loss":
        return chart("Training loss", traces, x, axis(hoverformat=".4~r"), height=220)
    return chart(f"Validation {label(name)}", traces, x, share_axis(), height=220)
