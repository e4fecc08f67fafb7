"""A trained model with its figures, and the files that hold them."""

import json
import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import keras

from tfrec_core.arrays import Array
from tfrec_core.atomic import write_json
from tfrec_core.errors import TfrecError
from tfrec_core.memory import Memory
from tfrec_core.reading import ReadOptions
from tfrec_core.recommender import Recommender

FORMAT_VERSION = 1
REPORT = "report.html"
FILES = ("model.keras", "metrics.json", "learned.npz", "titles.json", REPORT)
_DAMAGE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Run:
    """What training produces. `docs/runs.md` describes `metrics`.

    Attributes:
        learned: the events that the model has learned, or the file to read them from when needed.
        titles: those of the items that have one, by id.
        session_sums: from `train`, each test session's or user's `examples` and the sums of their
            metrics, in an order that is the same for every model. They are not saved.
    """

    model: Recommender
    metrics: dict[str, Any]
    learned: Memory | Path | None = None
    titles: dict[str, str] = field(default_factory=dict)
    session_sums: dict[str, Array] = field(default_factory=dict)

    @property
    def retrainings(self) -> int:
        """How many times the model has been brought up to date."""
        return int(self.metrics.get("retraining", {}).get("number", 0))

    def remembered(self) -> Memory | None:
        """The events that the model has learned, if the run has kept them."""
        if not isinstance(self.learned, Path):
            return self.learned
        try:
            return Memory.read(self.learned, self.model.vocabulary, self.model.config.task)
        except _DAMAGE as error:
            raise TfrecError(
                f"{self.learned} is damaged, or is another model's. Restore it, or train afresh."
            ) from error

    def read_options(self, **given: Any) -> ReadOptions:
        """Those that the run's own log was read with, unless others are `given`."""
        source = self.metrics.get("sources", {}).get("data", {})
        return ReadOptions.after(source.get("options", {}), **given)

    def write(self, folder: Path) -> None:
        """Write all but the SavedModel into a folder from `atomic.new_folder`."""
        self.model.save(folder / "model.keras")
        write_json(folder / "metrics.json", {"format_version": FORMAT_VERSION, **self.metrics})
        if memory := self.remembered():
            memory.write(folder / "learned.npz")
        if self.titles:
            write_json(folder / "titles.json", self.titles)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder. Import its model's package, such as `tfrec_tail`, first."""
        try:
            metrics = json.loads(Path(folder, "metrics.json").read_bytes())
            if (version := metrics.pop("format_version")) <= FORMAT_VERSION:
                learned = Path(folder, "learned.npz")
                return cls(
                    keras.saving.load_model(Path(folder, "model.keras")),
                    metrics,
                    learned.absolute() if learned.exists() else None,
                    titles_in(Path(folder)),
                )
        except _DAMAGE as error:
            raise TfrecError(
                f"{folder} is not a whole run. Give the folder that `tfrec fit` wrote, with its "
                f"metrics.json and model.keras. ({error})"
            ) from error
        except TypeError as error:  # how Keras says that it does not know a class
            raise TfrecError(
                f"Keras cannot rebuild the model in {folder}. Import its package first, such as "
                "tfrec_tail."
            ) from error
        raise TfrecError(
            f"{folder} has format version {version}, and this tfrec reads up to {FORMAT_VERSION}. "
            "Upgrade tfrec."
        )


def titles_in(folder: Path) -> dict[str, str]:
    """The titles that a run folder holds, by id."""
    path = folder / "titles.json"
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError as error:
        raise TfrecError(f"{path} is damaged. Remove it, and give --items instead.") from error
