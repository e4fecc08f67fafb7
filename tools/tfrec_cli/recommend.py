"""`tfrec recommend`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfrec_cli import display
from tfrec_cli.dial import TailBoost
from tfrec_cli.logs import read_titles_of, say_left_out
from tfrec_cli.models import load_run
from tfrec_cli.options import (
    AsJson,
    Exclude,
    ExcludeSeen,
    Items,
    Reading,
    TitleColumn,
    given,
    reads_a_log,
)
from tfrec_core.atomic import new_file
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    import pandas as pd

    from tfrec_core.recommender import Recommender

_NO_KNOWN_ITEM = "With no known item to go on, these are the popular ones."


def _server_option(meaning: str, *flags: str, **details: Any) -> Any:
    return typer.Option(*flags, help=meaning, rich_help_panel="Asking a server", **details)


@reads_a_log
def recommend(
    reading: Reading,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RUN ITEM...",
            help="A folder that `tfrec fit` wrote, and the history so far, oldest first. "
            "With --server, RUN is optional, and gives the titles.",
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("--k", "-k", min=1, help="The length of the list.", show_default="20"),
    ] = None,
    tail_boost: TailBoost = None,
    exclude: Exclude = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Show only these. May be repeated.")
    ] = None,
    exclude_seen: ExcludeSeen = None,
    as_json: AsJson = False,
    data: Annotated[
        Path | None,
        typer.Option(metavar="LOG", help="In place of ITEM...: every session or user of this log."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The .csv or .parquet to write them to.")
    ] = None,
    items: Items = None,
    title_column: TitleColumn = None,
    server: Annotated[
        str | None,
        _server_option("Ask over gRPC. The defaults are then the export's.", metavar="HOST:PORT"),
    ] = None,
    name: Annotated[str | None, _server_option("The model's name.", show_default="tfrec")] = None,
    version: Annotated[
        int | None, _server_option("Its version.", min=0, max=2**62, show_default="the newest")
    ] = None,
    label: Annotated[str | None, _server_option("Or its version's label.")] = None,
    timeout: Annotated[float | None, _server_option("In seconds.", show_default="10")] = None,
    tls: Annotated[bool, _server_option("Use TLS.", "--tls")] = False,
    ca_file: Annotated[
        Path | None, _server_option("Use TLS, and trust the authority in this PEM file.")
    ] = None,
) -> None:
    """Show the best items for one session or user, or write them for all those of a log."""
    options = given(
        k=k, tail_boost=tail_boost, exclude=exclude, allow=allow, exclude_seen=exclude_seen
    )
    connection = given(
        name=name, version=version, label=label, timeout=timeout, tls=ca_file or tls or None
    )
    if connection and server is None:
        raise TfrecError(f"--{next(iter(connection))} is for a server. Give --server HOST:PORT.")
    titles = read_titles_of(items, title_column, reading)
    if data or out:
        if not (data and out and words and len(words) == 1) or server or as_json:
            raise TfrecError(
                "For a whole log, give the run folder, --data LOG and --out FILE, and no items, "
                "--server or --json."
            )
        _write_lists(Path(words[0]), data, out, reading, titles, options)
        return

    if server is not None:
        from tfrec_core.runs import titles_in

        if words and _is_run(words[0]):
            typer.echo("The server answers. The run folder gives only the titles.", err=True)
            titles, words = titles_in(Path(words[0])) | titles, words[1:]
        table = _from_server(server, connection, words or [], options)
    elif words:
        run = load_run(Path(words[0]))
        titles = run.titles | titles
        table = _from_model(run.model, words[1:], options, titles)
    else:
        raise TfrecError("Give a run folder and then the items, or --server HOST:PORT.")

    from tfrec_core.tables import with_titles

    table = with_titles(table, titles)
    if table.empty:
        typer.echo("No item passes the filters. Each --allow takes one id, not a file.", err=True)
    if as_json:
        print(table.drop(columns="history").to_json(orient="records", indent=2))
    else:
        display.show_recommendations(table)


def _write_lists(
    folder: Path,
    data: Path,
    out: Path,
    reading: Reading,
    titles: dict[str, str],
    options: dict[str, Any],
) -> None:
    from tfrec_core.writing import require_table_name, write_tables

    require_table_name(out)
    with new_file(out) as path:
        run = load_run(folder)
        run.titles.update(titles)

        from tfrec_core.bulk import lists_for
        from tfrec_core.examples import require_shared_items
        from tfrec_core.reading import read_log

        log = read_log(data, run.model.config.task, run.read_options(**reading), with_names=True)
        require_shared_items(log.ids, run.model.vocabulary.ids)
        say_left_out(log.report)
        write_tables(lists_for(run, log, **options), path)
    display.say(f"Wrote the lists of {log.count:,} {log.task} to {out}.")


def _from_model(
    model: Recommender, history: list[str], options: dict[str, Any], titles: dict[str, str]
) -> pd.DataFrame:
    table = model.recommend([history], **options)
    known = set(model.vocabulary.ids)
    named = (*history, *options.get("exclude", []), *options.get("allow", []))
    if unknown := [item for item in named if item not in known]:
        typer.echo(f"The model does not know these, so they are skipped: {unknown}", err=True)
        if meant := [item for item, title in titles.items() if title in unknown]:
            typer.echo(f"Give ids, and not titles: {meant}", err=True)
    if known.isdisjoint(history):
        typer.echo(_NO_KNOWN_ITEM, err=True)
    return table


def _from_server(
    server: str, connection: dict[str, Any], history: list[str], options: dict[str, Any]
) -> pd.DataFrame:
    from tfrec_export import Client

    with Client(server, **connection) as client:
        table = client.recommend([history], **options)
    if unknown := table.attrs["unknown"]:
        typer.echo(f"The model does not know {unknown} of the items, and skips them.", err=True)
    if unknown == sum(map(bool, history)):
        typer.echo(_NO_KNOWN_ITEM, err=True)
    return table


def _is_run(word: str) -> bool:
    return os.path.isfile(Path(word, "metrics.json"))  # noqa: PTH113  (Path raises on a long id.)
