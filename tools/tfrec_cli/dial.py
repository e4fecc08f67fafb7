"""The options that set the tail dial, and what `fit` says about it."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from tfrec_cli.display import console, say
from tfrec_cli.options import given
from tfrec_core.goal import Goal

_PANEL = "The long tail"
TailShare = Annotated[
    float | None,
    typer.Option(
        help="Make this fraction of a list tail items, such as 0.2.", rich_help_panel=_PANEL
    ),
]
MaxRecallLoss = Annotated[
    float | None,
    typer.Option(
        metavar="POINTS",
        help="Or show as much tail as these points of Recall@20 buy, such as 1.",
        rich_help_panel=_PANEL,
    ),
]
TailBoost = Annotated[
    float | None,
    typer.Option(help="More gives more tail; 0 is no boost. Try 1.", show_default="the run's"),
]

SHOWN = {"tail@20": "tail share", "tail_coverage@20": "tail coverage", "recall@20": "recall@20"}
ROWS = 5
NEAR = 0.03
"""A share further than this from the one that was asked for gets a remark."""


def checked_goal(
    tail_share: float | None, max_recall_loss: float | None, settings: Collection[str]
) -> dict[str, Any]:
    """Those of the two that were given, as options of `train`. Call it before any slow work."""
    return given(**asdict(Goal(tail_share, max_recall_loss).instead_of(settings)))


def show_dial(metrics: Mapping[str, Any]) -> None:
    """What the run's boost gave or, if it has none, what a boost would give."""
    boost, asked = metrics["config"]["tail_boost"], metrics["protocol"]["tail_share"]
    if not boost and asked is None and metrics["protocol"]["max_recall_loss"] is None:
        _show_frontier(metrics["frontier"])
        return
    say(f"Its tail boost is {boost:g}, unless a request gives another.")
    if asked is None:
        if boost:
            plain, boosted = (each["validation"] for each in (metrics["unboosted"], metrics))
            cost = 100 * (plain["recall@20"] - boosted["recall@20"])
            say(f"On validation, where a boost is chosen, it cost {cost:z.1f} points of recall.")
        return
    if boost < 0:
        say(f"That holds the tail back: with no boost, lists have more than {asked:.0%} of it.")
    if abs((nearest := metrics["validation"]["tail@20"]) - asked) > NEAR:
        say(f"No boost gives a tail share of {asked:.0%}. The nearest is {nearest:.0%}.")


def _show_frontier(points: list[dict[str, float]]) -> None:
    whole = [point for point in points if point["tail_boost"].is_integer()][:ROWS]
    columns = (Column(name, justify="right") for name in ["tail boost", *SHOWN.values()])
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for point in whole:
        table.add_row(f"{point['tail_boost']:g}", *(f"{point[name]:.1%}" for name in SHOWN))
    say("The price of more tail, on validation. --tail-share or --max-recall-loss picks a boost:")
    console.print(table)
