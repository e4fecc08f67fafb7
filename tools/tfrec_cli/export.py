"""`tfrec export`."""

from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli.display import say
from tfrec_cli.models import load_run
from tfrec_cli.options import ExcludeSeen, ItemColumn, ListLength, RunFolder, TailBoost


def export(
    run: RunFolder,
    out: Annotated[
        Path | None,
        typer.Option(help="TF Serving's model base path.", show_default="RUN/saved_model"),
    ] = None,
    k: ListLength = 20,
    tail_boost: TailBoost = 0.0,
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
) -> None:
    """Write a run's model as the next SavedModel version, with these defaults for its requests."""
    from tfrec_core.id_files import read_ids

    allowed = None if allow is None else read_ids(allow, item_column)

    from tfrec_export import export_saved_model

    model = load_run(run).model
    if exclude_seen is None:
        exclude_seen = model.exclude_seen_by_default
    base = out or run / "saved_model"
    version = export_saved_model(
        model, base, k=k, tail_boost=tail_boost, exclude_seen=exclude_seen, allow=allowed
    )

    known = set(model.vocabulary.ids)
    shown = "all" if allowed is None else f"{len(known.intersection(allowed)):,} of the"
    say(f"Exported {version}")
    say(
        f"By default it lists {k:,} from {shown} {len(known):,} items, with a tail boost of "
        f"{tail_boost:g}, and {'leaves out' if exclude_seen else 'may list'} a history's own."
    )
    if unknown := [item for item in allowed or [] if item not in known]:
        say(f"The model does not know {len(unknown):,} of the allowed ids, such as {unknown[:3]}.")
