"""`tfrec prepare`."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli.display import command_line, say
from tfrec_cli.logs import say_columns, say_left_out
from tfrec_cli.options import LogPath, MinItemClicks, Reading, reads_a_log
from tfrec_core.atomic import new_folder
from tfrec_core.errors import TfrecError


@reads_a_log
def prepare(
    reading: Reading,
    log: LogPath,
    out: Annotated[Path, typer.Option(help="The folder for train.parquet and test.parquet.")],
    fraction: Annotated[
        str, typer.Option(help="The newest share of the training examples to keep, such as 1/64.")
    ] = "1",
    test_days: Annotated[
        float, typer.Option(min=0, help="Sessions that end in these last days are the test.")
    ] = 1,
    min_item_clicks: MinItemClicks = 5,
) -> None:
    """Filter and split a log as the TailNet paper does. `fit` does not need this."""
    from tfrec_core.preparation import paper_split
    from tfrec_core.reading import ReadOptions, read_log
    from tfrec_core.writing import write_tables

    share = _parse_fraction(fraction)
    with new_folder(out) as folder:
        clicks = read_log(log, "sessions", ReadOptions(**reading), with_names=True)
        say_columns(clicks.report, clicks.task)
        say_left_out(clicks.report)
        *parts, dropped = paper_split(clicks, share, min_item_clicks or 1, test_days)
        for step, count in dropped.items():
            say(f"Clicks dropped with {step}: {count:,}.")
        for name, part in zip(("train", "test"), parts, strict=True):
            table = clicks.table(part)
            write_tables([table], folder / f"{name}.parquet")
            sessions, items = table["session_id"].nunique(), table["item_id"].nunique()
            say(f"{name}: {len(table) - sessions:,} examples on {items:,} items.")
    say("Next:")
    say("  " + command_line("fit", "--data", out / "train.parquet", "--test", out / "test.parquet"))


def _parse_fraction(text: str) -> Fraction:
    try:
        if 0 < (share := Fraction(text)) <= 1:
            return share
    except ValueError, ZeroDivisionError:
        pass
    raise TfrecError(f"--fraction {text} is no share. Give one above 0 and up to 1, such as 1/4.")
