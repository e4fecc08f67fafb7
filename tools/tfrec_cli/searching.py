"""What `tfrec tune` does: a search, and the command that trains its best settings."""

import math
import time
from collections.abc import Mapping
from typing import Any

import optuna

from tfrec_cli import display, restarting
from tfrec_cli.display import command_line, say
from tfrec_cli.job import Job
from tfrec_cli.models import find_model
from tfrec_cli.options import as_flags
from tfrec_cli.resuming import Workspace, readable
from tfrec_core.atomic import write_json
from tfrec_core.errors import TfrecError
from tfrec_core.search_space import search_space
from tfrec_core.splitting import drop_rare_items, split
from tfrec_core.tuning import Search, open_study, outcomes, trials_made

JOURNAL = "trials.log"


def search_settings(
    job: Job, name: str, workspace: Workspace, deadline: float, trials: int | None
) -> None:
    """Add trials to the workspace's study. Show the best, even after Ctrl-C."""
    search, journal = _search_for(job, name, workspace), workspace.path / JOURNAL
    with readable(journal, "Start again, with another --out."):
        study = open_study(journal, search.seed)
    say(f"Tuning {', '.join(search.space)} on {len(search.validation):,} validation examples.")
    try:
        _add_trials(search, study, workspace, deadline, trials or math.inf)
    except KeyboardInterrupt:
        say("Stopped.")
        if outcomes(study):
            _publish(study, job, name, workspace)
        raise
    finally:
        if not (is_tried := bool(outcomes(study))):  # With nothing to resume, the folder may go.
            journal.unlink()
    if not is_tried:
        raise TfrecError(
            "The time was up before the defaults had been tried. Give more --minutes, or a few "
            "--epochs."
        )
    _publish(study, job, name, workspace)


def _add_trials(
    search: Search, study: optuna.Study, workspace: Workspace, deadline: float, trials: float
) -> None:
    start, before = time.monotonic(), trials_made(study)
    while (left := deadline - time.monotonic()) > 0 and trials_made(study) < trials:
        if restarting.is_due(start, trials_made(study) - before):
            raise workspace.restart("--minutes", str(left / 60))
        search.add_trial(study, deadline)


def _search_for(job: Job, name: str, workspace: Workspace) -> Search:
    entry = find_model(name)
    model_class, preset = entry.load()
    settings = preset | job.changes
    space = search_space(model_class, settings)
    space = {key: space[key] for key in space if key not in job.changes}
    if not space:
        raise TfrecError(
            f"{name} has no setting to tune, but for any that --set fixes or that `tfrec fit` "
            "chooses by itself. Train it with `tfrec fit`."
        )
    inputs = job.read_afresh(entry.task)
    config = model_class.config_for(inputs.log, settings)
    epochs, seed = job.options.get("epochs"), job.options["seed"]
    fixed = {key: value for key, value in config.model_dump().items() if key not in space}
    facts = {"--model": name, "--set": fixed, "--epochs": epochs, "--seed": seed}
    workspace.require_same(job, inputs, facts)
    kept = drop_rare_items(inputs.log, job.options.get("min_item_clicks", 1))
    training, (validation, _) = split(kept, 2)
    return Search(
        model_class, settings, space, training, validation.examples, epochs, seed, display.console
    )


def _publish(study: optuna.Study, job: Job, name: str, workspace: Workspace) -> None:
    defaults, best = outcomes(study)[0], max(outcomes(study), key=lambda each: each.score)
    settings, count = job.changes | best.changes, trials_made(study)
    figures = {"best": best.figures, "defaults": defaults.figures}
    write_json(
        workspace.path / "best.json",
        {"model": name, "settings": settings, "validation": figures, "trials": count},
    )
    say()
    say(f"On validation, after {count} trial{'s' * (count > 1)}:")
    display.show_metrics(figures)
    if best.changes:
        say(f"The best: {', '.join(f'{key}={value}' for key, value in best.changes.items())}.")
        say("Some of its lead is luck, as the best of many. To train and test it:")
    else:
        say("Nothing beat the defaults. To train and test them:")
    say("  " + _fit_command(job, name, settings))
    say(f"To search further, add {workspace.to_resume} to the same command.")


def _fit_command(job: Job, name: str, settings: Mapping[str, Any]) -> str:
    options = {"model": name, "data": job.data, **job.reading, **job.options}
    options["seed"] = options["seed"] or None
    options["set"] = [f"{key}={value}" for key, value in settings.items()]
    return command_line("fit", *as_flags(options))
