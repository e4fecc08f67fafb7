"""What a command that trains was given, and its files once they are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli.display import say
from tfrec_cli.logs import read_and_describe, read_titles_of, say_left_out
from tfrec_cli.options import Reading
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.reading import ReadOptions
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


@dataclass(frozen=True)
class Job:
    """What the command was given."""

    model: str | None
    data: Path | None
    test: Path | None
    out: Path | None
    reading: Reading
    changes: dict[str, Any]  # to the model's settings
    options: dict[str, Any]  # of `train` and `retrain`
    items: Path | None = None
    title_column: str | None = None
    item_features: Path | None = None
    tensorboard: bool = False
    precision: str | None = None

    def __post_init__(self) -> None:
        if self.test is not None and self.data is None:
            raise TfrecError(
                "--test needs --data: a model of the synthetic shop knows none of its items."
            )

    def read_afresh(self, own_task: str | None) -> Inputs:
        """The files, as a new model reads them whose task is `own_task` unless it is changed."""
        from tfrec_core.reading import ReadOptions

        if self.data is None:
            say("No --data was given, so this run uses made-up clicks.")
        task = self.changes.get("task", own_task)
        return self.read(
            ReadOptions(**self.reading), task, min_rating_in(self.changes), may_shelve=True
        )

    def read(
        self, options: ReadOptions, task: str | None, min_rating: float, may_shelve: bool = False
    ) -> Inputs:
        log, source = read_and_describe(self.data, options, task, min_rating, may_shelve=may_shelve)
        if "min_rating" in self.changes and "rating" not in source["columns"]:
            raise TfrecError(
                "--min-rating needs a log of users with ratings. Name the column with "
                "--rating-column, or leave --min-rating out."
            )
        test, test_source = None, None
        if self.test:
            options = options.after(source["options"], **self.reading)  # with any date order found
            test, test_source = read_and_describe(self.test, options, log.task, min_rating)
        titles = read_titles_of(self.items, self.title_column, self.reading, log.ids)
        return Inputs(log, test, titles, {"data": source, "test": test_source})


@dataclass(frozen=True)
class Inputs:
    """The files of a job, once they are read."""

    log: Sessions
    test: Sessions | None
    titles: dict[str, str]
    sources: dict[str, Any]

    def record_in(self, run: Run) -> None:
        run.metrics["sources"] = self.sources
        run.titles.update(self.titles)
        say_left_out({"rare_item_events_dropped": run.metrics["data"]["rare_item_events_dropped"]})


def min_rating_in(changes: dict[str, Any]) -> float:
    """The log is read before the model is imported, so this setting is checked on its own."""
    from tfrec_core.config import Config

    return Config.parse(
        {name: changes[name] for name in changes.keys() & {"min_rating"}}
    ).min_rating
