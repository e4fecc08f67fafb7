"""What the commands print. The user's text is never read as markup or as terminal codes."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    import pandas as pd

console = Console(markup=False, emoji=False, highlight=False)

MEANINGS = {
    "ndcg": "hits, by their rank",
    "recall": "targets listed",
    "mrr": "1 / rank of first hit",
    "new_recall": "recall on unseen items",
    "tail_recall": "recall on tail items",
    "tail": "tail share of a list",
    "coverage": "items ever shown",
    "tail_coverage": "tail items ever shown",
}


def say(text: str = "") -> None:
    """Print a line without folding it, so that a command in it can be copied."""
    console.print(printable(text), soft_wrap=True)


def printable(text: str) -> str:
    """`text` with its control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def titled(item: str, titles: Mapping[str, str]) -> str:
    """An item's id, with its title if it has one."""
    return f"{item} ({titles[item]})" if item in titles else item


def command_line(*arguments: object) -> str:
    """A command to try next, spelled so that it runs whether or not `tfrec` is on the PATH."""
    program = Path(sys.argv[0])
    if program.suffix == ".py":  # tools/fit.py and its siblings
        script = str(program.with_name(f"{arguments[0]}.py"))
        words = [_shortest(sys.executable), script, *arguments[1:]]
    else:
        words = [_shortest(sys.argv[0]), *arguments]
    return shlex.join(map(str, words))


def _shortest(program: str) -> str:
    path = Path(program).absolute()
    if str(path.parent) in os.get_exec_path():
        return path.name
    return str(path.relative_to(Path.cwd()) if Path.cwd() in path.parent.parents else path)


def show_metrics(columns: Mapping[str, Mapping[str, float]]) -> None:
    """One column of percentages for each model."""
    headers = [Column(printable(name), justify="right", no_wrap=True) for name in columns]
    table = Table(Column("%", no_wrap=True), *headers, Column(style="dim"), box=box.SIMPLE_HEAD)
    for metric, meaning in MEANINGS.items():
        for name in next(iter(columns.values())):
            if name.partition("@")[0] == metric:
                table.add_row(
                    name, *(f"{100 * each[name]:.2f}" for each in columns.values()), meaning
                )
    console.print(table)


def show_comparison(models: Sequence[Mapping[str, Any]], with_margins: Sequence[str]) -> None:
    """A row for each of the `models` of `comparison.json`, within 80 columns."""
    reach = {
        "coverage@20": "items\nshown",
        "tail_coverage@20": "tail\nshown",
        "tail@20": "tail\nshare",
    }
    headers = [*with_margins, *reach.values(), "time\ns", "size\nMB"]
    table = Table(
        Column("model", overflow="fold"),
        *(Column(header, justify="right", no_wrap=True) for header in headers),
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )
    for model in models:
        cells = {name: f"{100 * model['test'][name]:.1f}" for name in (*with_margins, *reach)}
        for name in with_margins:
            low, high = model["intervals"][name]
            cells[name] += f" ±{100 * (high - low) / 2:.1f}"
        costs = f"{model['seconds']:.0f}", f"{model['bytes'] / 1e6:.1f}"
        table.add_row(printable(model["name"]), *cells.values(), *costs)
    console.print(table)


def show_recommendations(recommendations: pd.DataFrame) -> None:
    """One history's list."""
    texts = [name for name in ("item_id", "title") if name in recommendations]
    table = Table(
        Column("rank", justify="right"),
        *(Column(name.removesuffix("_id"), overflow="fold") for name in texts),
        Column("score", justify="right"),
        "group",
        box=box.SIMPLE_HEAD,
    )
    for row in recommendations.to_dict("records"):
        group = {True: "tail", False: "head", None: ""}[row.get("is_tail")]
        cells = [printable(row[name] or "") for name in texts]
        table.add_row(str(row["rank"]), *cells, f"{row['score']:.3f}", group)
    console.print(table)
