"""`tfrec export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tfrec_cli.dial import TailBoost
from tfrec_cli.display import say
from tfrec_cli.models import load_run
from tfrec_cli.options import Exclude, ExcludeSeen, ItemColumn, ListLength, RunFolder
from tfrec_core.errors import TfrecError


def export(
    run: RunFolder,
    out: Annotated[
        Path | None,
        typer.Option(
            help="TF Serving's model base path, or another run.", show_default="RUN/saved_model"
        ),
    ] = None,
    k: ListLength = 20,
    tail_boost: TailBoost = None,
    exclude_seen: ExcludeSeen = None,
    allow: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Show only these items: an id on each line, or a CSV or Parquet table.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    item_column: ItemColumn = None,
    exclude: Exclude = None,
) -> None:
    """Write a run's model as the next SavedModel version, with these defaults for its requests."""
    from tfrec_core.reading.items import read_ids

    if item_column and not allow:
        raise TfrecError("--item-column names a column of --allow's file. Give --allow FILE too.")
    allowed = None if allow is None else read_ids(allow, item_column)

    from tfrec_export import export_saved_model
    from tfrec_export.versions import base_path, list_versions, read_defaults

    model, base = load_run(run).model, base_path(out or run)
    older = list_versions(base)
    version = export_saved_model(
        model,
        base,
        k=k,
        tail_boost=tail_boost,
        exclude_seen=exclude_seen,
        allow=allowed,
        exclude=exclude or (),
    )

    defaults = read_defaults(version)
    say(f"Exported {version}, with these defaults:")
    say(f"  {_summary(defaults)}")
    if older and (previous := read_defaults(older[max(older)])) and previous != defaults:
        say(f"They replace those of version {max(older)}:")
        say(f"  {_summary(previous)}")
    known = set(model.vocabulary.ids)
    if unknown := [item for item in allowed or [] if item not in known]:
        say(f"The model does not know {len(unknown):,} of the allowed ids, such as {unknown[:3]}.")
    if unknown := [item for item in exclude or [] if item not in known]:
        say(f"The model does not know {unknown}. Each --exclude takes one id, and not a title.")


def _summary(defaults: dict[str, Any]) -> str:
    allowed = "all" if defaults["allow"] is None else f"{len(defaults['allow']):,}"
    excluded = f", but for {len(defaults['exclude']):,}" if defaults["exclude"] else ""
    return (
        f"lists of {defaults['k']:,}, a tail boost of {defaults['tail_boost']:g}, seen items "
        f"{'left out' if defaults['exclude_seen'] else 'included'}, and {allowed} items allowed"
        f"{excluded}"
    )
