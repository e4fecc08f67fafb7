"""`tfrec fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfrec_cli import display
from tfrec_cli.display import command_line, say
from tfrec_cli.logs import read_log
from tfrec_cli.models import MODELS, find_model
from tfrec_cli.options import ItemColumn, PositionColumn, SessionColumn, TimeColumn
from tfrec_core.atomic import free_name, new_folder
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


def fit(
    model: Annotated[str, typer.Option(metavar="NAME", help=", ".join(MODELS))] = "tailnet",
    data: Annotated[
        Path | None,
        typer.Option(
            help="A CSV or Parquet log, one click a row.", show_default="a synthetic shop"
        ),
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(help="A log to test on.", show_default="the newest period of --data"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The folder to make.", show_default="runs/NAME"),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Run this many, and keep the best.",
            show_default="until validation stops improving",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="The same seed repeats a run.")
    ] = 0,
    min_item_clicks: Annotated[
        int, typer.Option(min=1, help="Drop items with fewer clicks. The papers use 5.")
    ] = 1,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    session_column: SessionColumn = None,
    item_column: ItemColumn = None,
    time_column: TimeColumn = None,
    position_column: PositionColumn = None,
) -> None:
    """Train a model, evaluate it, and export it for TF Serving."""
    entry = find_model(model)
    changes = dict(map(_parse_assignment, assignments or []))
    if test is not None and data is None:
        raise TfrecError(
            "--test needs --data: a model of the synthetic shop knows none of its items."
        )
    out = out or free_name(Path("runs", model))
    columns = (session_column, item_column, time_column, position_column)

    with new_folder(out) as folder:
        if data is None:
            say("No --data was given, so this run uses made-up clicks.")
        sessions, source = read_log(data, columns)
        test_sessions, test_source = read_log(test, columns) if test else (None, None)

        from tfrec_core.protocol import train
        from tfrec_export import export_saved_model

        model_class, preset = entry.load()
        run = train(
            model_class,
            sessions,
            test_sessions,
            settings=preset | changes,
            epochs=epochs,
            seed=seed,
            min_item_clicks=min_item_clicks,
            console=display.console,
        )
        run.metrics.update(model=model, sources={"data": source, "test": test_source})
        run.write(folder)
        export_saved_model(run.model, folder / "saved_model")
    _show_figures(run)
    _show_next_steps(run, sessions, out)


def _parse_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TfrecError(f"--set {text} has no value. Write KEY=VALUE, such as --set dim=64.")
    return key, value


def _show_figures(run: "Run") -> None:
    metrics = run.metrics
    clicks = f"{metrics['data']['test_examples']:,}"
    if metrics["sources"]["data"]["synthetic"]:
        clicks += " synthetic"
    say()
    if metrics["protocol"]["test_is_of_exported_model"]:
        say(f"The exported model on the {clicks} next clicks of the test log:")
    else:
        say(f"On the newest {clicks} clicks, before the model learned from them:")
    display.show_metrics(
        {metrics["model"]: metrics["test"], "popularity": metrics["popularity"]["test"]}
    )
    if unknown := metrics["data"]["test_targets_unknown"]:
        say(f"Clicks on items that the model had not seen count as misses: {unknown:,}.")


def _show_next_steps(run: "Run", sessions: "Sessions", out: Path) -> None:
    newest = sessions.targets[-1]
    is_history = sessions.session[: newest + 1] == sessions.session[newest]
    history = sessions.ids[sessions.codes[: newest + 1][is_history][-3:]].tolist()
    say(f"After {', '.join(history)}, it recommends:")
    display.show_recommendations(run.model.recommend([history], k=8))
    say(f"The run is in {out}. Next, show more of the tail:")
    end_of_options = ["--"] if any(item.startswith("-") for item in history) else []
    say("  " + command_line("recommend", out, "--tail-boost", 2, *end_of_options, *history))
    if run.metrics["sources"]["data"]["synthetic"]:
        say("Or train on your own log, with the columns session_id, item_id and timestamp:")
        say("  " + command_line("fit", "--model", run.metrics["model"], "--data", "clicks.csv"))
