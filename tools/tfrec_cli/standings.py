"""The finished models of a comparison: what is kept of each, and the files made from them all."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tfrec_cli.entrants import Entrant
from tfrec_cli.resuming import readable
from tfrec_core.arrays import Array
from tfrec_core.atomic import new_file, write_json
from tfrec_core.bootstrap import intervals, verdict
from tfrec_core.runs import Run
from tfrec_core.vocabulary import Vocabulary
from tfrec_core.writing import write_tables

FORMAT_VERSION = 1
FILE = "standing.npz"
DECIDING = {"sessions": ("recall@20", "mrr@20"), "users": ("ndcg@100", "recall@20")}
"""The metrics that are shown with their intervals. The first puts the models in order."""


@dataclass(frozen=True)
class Standing:
    """A model's part in a comparison. It is kept in its run, and outlasts a retraining of that.

    Attributes:
        asked: the settings and options that it was trained with.
        row: its entry in `comparison.json`.
        sums: the run's `session_sums`.
    """

    asked: dict[str, Any]
    row: dict[str, Any]
    sums: dict[str, Array]

    @classmethod
    def of(
        cls, entrant: Entrant, asked: dict[str, Any], run: Run, seconds: float, folder: Path
    ) -> Self:
        """That of a run which has been written into `folder`."""
        epochs = run.metrics["epoch_seconds"]
        row = {
            "name": entrant.label,
            "folder": entrant.folder,
            "test": run.metrics["test"],
            "intervals": intervals(run.session_sums),
            "seconds": seconds,
            "epoch_seconds": statistics.median(epochs) if epochs else None,
            "parameters": sum(int(np.prod(weight.shape)) for weight in run.model.weights),
            "bytes": (folder / "model.keras").stat().st_size,
            "metrics": run.metrics,
        }
        return cls(asked, row, run.session_sums)

    def write(self, folder: Path) -> None:
        arrays: dict[str, Any] = {"about": json.dumps([self.asked, self.row]), **self.sums}
        np.savez_compressed(folder / FILE, **arrays)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with readable(folder / FILE, f"Remove {folder}."), np.load(folder / FILE) as file:
            sums = dict(file)
            asked, row = json.loads(str(sums.pop("about")))
        return cls(asked, row | {"folder": folder.name}, sums)


def read_standings(out: Path) -> dict[str, Standing]:
    """Those of the runs in `out`, by folder."""
    return {path.parent.name: Standing.read(path.parent) for path in sorted(out.glob(f"*/{FILE}"))}


def comparison_of(standings: list[Standing], task: str, sources: dict[str, Any]) -> dict[str, Any]:
    """What `comparison.json` holds, with the best model first."""
    metric = DECIDING[task][0]
    standings = sorted(standings, key=lambda each: -each.row["test"][metric])
    return {
        "format_version": FORMAT_VERSION,
        "task": task,
        "sources": sources,
        "test_examples": standings[0].row["metrics"]["data"]["test_examples"],
        "models": [each.row for each in standings],
        "verdict": verdict({each.row["name"]: each.sums for each in standings}, metric),
    }


def write_comparison(comparison: dict[str, Any], vocabulary: Vocabulary, out: Path) -> None:
    """Replace `comparison.json`, `comparison.csv` and `report.html`."""
    from tfrec_cli.report import write_comparison_report

    write_json(out / "comparison.json", comparison)
    with new_file(out / "comparison.csv", replace=True) as path:
        table = pd.DataFrame(map(_flat, comparison["models"]))
        write_tables([table.astype({"epoch_seconds": float})], path)
    with new_file(out / "report.html", replace=True) as path:
        write_comparison_report(comparison, vocabulary, path)


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """A row of the CSV file, whose columns are named so that SQL need not quote them."""
    cells = {"model": row["name"], "folder": row["folder"]}
    for metric, value in row["test"].items():
        name = metric.replace("@", "_at_")
        cells[name] = value
        if metric in row["intervals"]:
            cells[f"{name}_low"], cells[f"{name}_high"] = row["intervals"][metric]
    return cells | {name: row[name] for name in ("seconds", "epoch_seconds", "parameters", "bytes")}
