"""Plotly's figures as plain dicts, which spares the slow checks of its classes."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]

BLUE, ORANGE, GREY = "#2563c9", "#d9730d", "#8a919c"
COLOURS = (BLUE, "#d1344b", "#12946b", "#8a4fd3", "#c99700", "#0fa3c2", "#e064b0", "#7a5230")


class Series(NamedTuple):
    """A model as the charts show it.

    Attributes:
        number: its place in the page's legend.
        metrics: its run's, or the part of them that is about the best sellers.
    """

    number: int
    name: str
    metrics: Mapping[str, Any]
    colour: str = BLUE
    dash: str = "solid"


def as_text(text: str) -> str:
    """Plotly reads tags in its labels, but does not know the entities for quotes."""
    return html.escape(text, quote=False)


def line(series: Series, x: Iterable[Any], y: Iterable[float | None], **more: Any) -> Json:
    """A model's points, joined."""
    return {
        "x": list(x),
        "y": list(y),
        "name": as_text(series.name),
        "legendgroup": str(series.number),
        "mode": "lines+markers",
        "line": {"color": series.colour, "dash": series.dash, "width": 2},
        "marker": {"color": series.colour, "size": 5},
        "hovertemplate": "%{fullData.name}<br>%{y} at %{x}<extra></extra>",
        "cliponaxis": False,
    } | more


def ring(series: Series, x: float, y: float) -> Json:
    """A mark on the point that a model's run chose."""
    marker = {"color": series.colour, "size": 14, "symbol": "circle-open", "line": {"width": 2.5}}
    return line(series, [x], [y], mode="markers", marker=marker)


def axis(title: str = "", **more: Any) -> Json:
    """An axis that a finger on a phone scrolls past, and does not zoom."""
    return {
        "title": {"text": title, "standoff": 8},
        "automargin": True,
        "fixedrange": True,
        "ticklabelstandoff": 5,
        "gridcolor": "#eceef2",
        "zerolinecolor": "#cfd4dc",
    } | more


def share_axis(title: str = "", **more: Any) -> Json:
    """An axis of fractions, shown as percentages."""
    return axis(title, tickformat=".2~%", hoverformat=".2%", **more)


def chart(title: str, traces: Sequence[Json], x: Json, y: Json, **more: Any) -> Json:
    """A figure, and the title that the page puts above it."""
    layout = {
        "xaxis": x,
        "yaxis": y,
        "height": 260,
        "margin": {"l": 8, "r": 16, "t": 12, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#566070"},
        "showlegend": False,
        "hovermode": "closest",
    }
    return {"title": title, "data": traces, "layout": layout | more}
