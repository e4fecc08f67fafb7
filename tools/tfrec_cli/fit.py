"""`tfrec fit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tfrec_cli import display
from tfrec_cli.display import command_line, say
from tfrec_cli.logs import column_options, read_log
from tfrec_cli.models import MODELS, find_model
from tfrec_cli.options import (
    ItemColumn,
    PositionColumn,
    RatingColumn,
    SessionColumn,
    TimeColumn,
    UserColumn,
)
from tfrec_core.atomic import free_name, new_folder
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


def fit(
    context: typer.Context,
    model: Annotated[str, typer.Option(metavar="NAME", help=", ".join(MODELS))] = "tailnet",
    data: Annotated[
        Path | None,
        typer.Option(
            help="A CSV or Parquet log, or a name such as movielens/1m.",
            show_default="a synthetic shop",
        ),
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(help="A log to test on.", show_default="a held-out part of --data"),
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
    task: Annotated[
        Literal["sessions", "users"] | None,
        typer.Option(
            help="Predict a session's next click, or more items that a user likes.",
            show_default="the model's own",
        ),
    ] = None,
    min_rating: Annotated[
        float | None,
        typer.Option(help="The lowest rating that counts as a liking.", show_default="4"),
    ] = None,
    item_features: Annotated[
        Path | None, typer.Option(help="For cslim: a table of items, such as movies.dat.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    session_column: SessionColumn = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    rating_column: RatingColumn = None,
    time_column: TimeColumn = None,
    position_column: PositionColumn = None,
) -> None:
    """Train a model, evaluate it, and export it for TF Serving."""
    entry = find_model(model)
    options = {"task": task, "min_rating": min_rating}
    changes: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    changes.update(map(_parse_assignment, assignments or []))
    if item_features is not None and model != "cslim":
        raise TfrecError("Only cslim reads --item-features. Leave it out, or use --model cslim.")
    if test is not None and data is None:
        raise TfrecError(
            "--test needs --data: a model of the synthetic shop knows none of its items."
        )
    out = out or free_name(Path("runs", model))

    with new_folder(out) as folder:
        if data is None:
            say("No --data was given, so this run uses made-up clicks.")
        read = partial(
            read_log, columns=column_options(context.params), min_rating=_min_rating(changes)
        )
        log, source = read(data, task=changes.get("task", entry.task))
        if "min_rating" in changes and "rating" not in source["columns"]:
            raise TfrecError(
                "--min-rating needs a log of users with ratings. Name the column with "
                "--rating-column, or leave --min-rating out."
            )
        test_log, test_source = read(test, task=log.task) if test else (None, None)

        from tfrec_core.protocol import train
        from tfrec_export import export_saved_model

        if item_features is not None:
            from tfrec_vae import read_item_features

            changes["item_features"] = read_item_features(item_features, item_column)
        model_class, preset = entry.load()
        run = train(
            model_class,
            log,
            test_log,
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
    _show_next_steps(run, log, out)


def _parse_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TfrecError(f"--set {text} has no value. Write KEY=VALUE, such as --set dim=64.")
    return key, value


def _min_rating(changes: dict[str, Any]) -> float:
    """The log is read before the model is imported, so this setting is checked on its own."""
    from tfrec_core.config import Config

    return Config.parse(
        {name: changes[name] for name in changes.keys() & {"min_rating"}}
    ).min_rating


def _show_figures(run: "Run") -> None:
    metrics, for_users = run.metrics, run.model.config.task == "users"
    count = f"{metrics['data']['test_examples']:,}"
    if metrics["sources"]["data"]["synthetic"]:
        count += " synthetic"
    say()
    if metrics["protocol"]["test_is_of_exported_model"]:
        examples = "users" if for_users else "next clicks"
        say(f"The exported model on the {count} {examples} of the test log:")
    else:
        examples = f"{count} held-out users" if for_users else f"the newest {count} clicks"
        say(f"On {examples}, before the model learned from them:")
    columns = {metrics["model"]: metrics["test"]}
    for name, title in (("variational_part", "VAE part"), ("popularity", "popularity")):
        if name in metrics:
            columns[title] = metrics[name]["test"]
    display.show_metrics(columns)
    if unknown := metrics["data"]["test_targets_unknown"]:
        say(f"Targets that the model had not seen count as misses: {unknown:,}.")


def _show_next_steps(run: "Run", sessions: "Sessions", out: Path) -> None:
    newest = sessions.targets[-1]
    is_history = sessions.session[: newest + 1] == sessions.session[newest]
    history = sessions.ids[sessions.codes[: newest + 1][is_history][-3:]].tolist()
    say(f"After {', '.join(history)}, it recommends:")
    display.show_recommendations(run.model.recommend([history], k=8))
    say(f"The run is in {out}. Next, show more of the tail:")
    end_of_options = ["--"] if any(item.startswith("-") for item in history) else []
    say("  " + command_line("recommend", out, "--tail-boost", 2, *end_of_options, *history))
    say("Serve it over gRPC:")
    say("  " + command_line("serve", out))
    if run.metrics["sources"]["data"]["synthetic"]:
        columns = "session_id, item_id and timestamp"
        if sessions.task == "users":
            columns = "user_id, item_id and, if you have it, rating"
        say(f"Or train on your own log, with the columns {columns}:")
        say("  " + command_line("fit", "--model", run.metrics["model"], "--data", "log.csv"))
