"""`tfrec evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli import display
from tfrec_cli.dial import TailBoost
from tfrec_cli.display import say
from tfrec_cli.logs import read_and_describe
from tfrec_cli.models import load_run
from tfrec_cli.options import AsJson, ListLength, Reading, RunFolder, reads_a_log


@reads_a_log
def evaluate(
    reading: Reading,
    run: RunFolder,
    data: Annotated[
        Path | None,
        typer.Option(
            "--data",
            "--test",
            help="A log to score.",
            show_default="the test figures that fit stored",
        ),
    ] = None,
    k: ListLength = 20,
    tail_boost: TailBoost = None,
    as_json: AsJson = False,
) -> None:
    """Score a run on a log, beside the popularity baseline."""
    stored = load_run(run)
    if data is None:
        metrics = stored.metrics
        if k != 20 or tail_boost not in (None, metrics.get("boosts", {}).get("test", 0)):
            raise typer.BadParameter("--k and --tail-boost need a log to score: give --data.")
        figures, popular = metrics["test"], metrics["popularity"]["test"]
        if not as_json:
            say("The test figures that fit stored. Give --data to score a log.")
    else:
        model, options = stored.model, stored.read_options(**reading)
        task, min_rating = model.config.task, model.config.min_rating
        log, _ = read_and_describe(data, options, task, min_rating, quiet=as_json)

        from tfrec_core.evaluation import evaluate as score
        from tfrec_core.popularity import Popularity

        figures = score(model, log, k, tail_boost)
        popular = score(Popularity(model.vocabulary), log, k)
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        display.show_metrics({"model": figures, "best sellers": popular})
