"""What `tfrec fit` prints when it has finished."""

from pathlib import Path

import numpy as np

from tfrec_cli import display
from tfrec_cli.dial import show_dial
from tfrec_cli.display import command_line, say, titled
from tfrec_cli.report.wording import columns
from tfrec_core.runs import REPORT, Run
from tfrec_core.sessions import Sessions
from tfrec_core.tables import with_titles


def show_figures(run: Run) -> None:
    """The test figures, beside those of the best sellers."""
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
    display.show_metrics(columns(metrics["model"], metrics))
    if unknown := metrics["data"]["test_targets_unknown"]:
        say(f"Targets that the model had not seen count as misses: {unknown:,}.")
    show_dial(metrics)


def show_next_steps(run: Run, sessions: Sessions, out: Path) -> None:
    """One list, and the commands to try next."""
    newest = sessions.take(np.flatnonzero(sessions.lengths > 1)[-1:])
    history = newest.ids[newest.codes[-3:]].tolist()
    say(f"After {', '.join(titled(item, run.titles) for item in history)}, it recommends:")
    display.show_recommendations(with_titles(run.model.recommend([history], k=8), run.titles))
    say(f"The run is in {out}, with charts in {REPORT}. Next, show more of the tail:")
    more = f"{max(run.model.config.tail_boost, 0) + 2:g}"
    end_of_options = ["--"] if any(item.startswith("-") for item in history) else []
    say("  " + command_line("recommend", out, "--tail-boost", more, *end_of_options, *history))
    say("Serve it over gRPC:")
    say("  " + command_line("serve", out))
    if run.metrics["sources"]["data"]["synthetic"]:
        needed = "session_id, item_id and timestamp"
        if sessions.task == "users":
            needed = "user_id, item_id and, if you have it, rating"
        say(f"Or train on your own log, with the columns {needed}:")
        say("  " + command_line("fit", "--model", run.metrics["model"], "--data", "log.csv"))
