"""A trained model with its figures, and the files that hold them."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras

from tfrec_core.errors import TfrecError
from tfrec_core.recommender import Recommender

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    """What training produces. `docs/runs.md` describes `metrics`."""

    model: Recommender
    metrics: dict[str, Any]

    def write(self, folder: Path) -> None:
        """Write `model.keras` and `metrics.json` into a folder from `atomic.new_folder`."""
        self.model.save(folder / "model.keras")
        text = json.dumps({"format_version": FORMAT_VERSION, **self.metrics}, indent=2)
        (folder / "metrics.json").write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder. Import its model's package, such as `tfrec_tail`, first."""
        try:
            metrics = json.loads(Path(folder, "metrics.json").read_bytes())
            if (version := metrics.pop("format_version")) <= FORMAT_VERSION:
                return cls(keras.saving.load_model(Path(folder, "model.keras")), metrics)
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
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
