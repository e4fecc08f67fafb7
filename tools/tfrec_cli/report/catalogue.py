"""The popularity curve, with its head and tail."""

import math
from collections.abc import Mapping

import numpy as np

from tfrec_cli.report.plots import BLUE, ORANGE, Json, as_text, axis, chart
from tfrec_core.vocabulary import Vocabulary

POINTS = 100
"""Each part of the curve keeps this many evenly spaced items, and as many where it is steep."""


def catalogue(vocabulary: Vocabulary, titles: Mapping[str, str]) -> Json:
    """The chart, and the figures that its explanation gives."""
    items, head, counts = len(vocabulary), vocabulary.head_size, vocabulary.counts
    traces = [
        _area(vocabulary, titles, range(head), BLUE),
        _area(vocabulary, titles, range(head, items), ORANGE),
    ]
    # A scale of logarithms has no zero, so the area starts a little under a power of ten.
    span = [math.floor(math.log10(counts[-1])) - 0.3, math.log10(counts[0]) + 0.2]
    y = axis(type="log", range=span, dtick=1, tickformat=",~r")
    x = axis("Items, most popular first", tickformat=",d", showgrid=False)
    return {
        "chart": chart("", traces, x, y, hovermode="x"),
        "head": head,
        "size": items,
        "head_share": float(counts[:head].sum() / counts.sum()),
    }


def _area(vocabulary: Vocabulary, titles: Mapping[str, str], items: range, colour: str) -> Json:
    spaced = [spacing(1, len(items), POINTS) for spacing in (np.linspace, np.geomspace)]
    ranks = items.start + np.unique(np.rint(spaced).astype(int))
    return {
        "x": ranks.tolist(),
        "y": vocabulary.counts[ranks - 1].tolist(),
        "text": [as_text(titles.get(item, item)[:60]) for item in vocabulary.ids[ranks - 1]],
        "mode": "lines",
        "fill": "tozeroy",
        "fillcolor": f"{colour}33",
        "line": {"color": colour, "width": 2},
        "hovertemplate": "%{text}<br>%{y:,.1~f}<extra></extra>",
    }
