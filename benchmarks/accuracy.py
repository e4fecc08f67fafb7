"""The accuracy of session models over several seeds, scored from the SavedModel.

    python benchmarks/accuracy.py LOG [--test LOG] --out FOLDER [--models NAME[:KEY=VALUE]... ...]

Without `--test`, the sessions that begin in the log's newest period are the test. Run it again to
go on after an interruption, or to add models or seeds.
"""

import argparse
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from harness import Figures, measured_fit
from served import through_runtime
from tfrec_cli.main import prepare_tensorflow
from tfrec_core import Sessions
from tfrec_core.splitting import period_starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=["tailnet"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    prepare_tensorflow()

    options.out.mkdir(parents=True, exist_ok=True)
    train, test = (options.log, options.test) if options.test else split(options.log, options.out)
    rows = [
        {"model": model, **scored(model, seed, train, test, options.out)}
        for model in options.models
        for seed in range(options.seeds)
    ]
    figures = 100 * pd.DataFrame(rows).set_index("model")[["recall@20", "mrr@20"]]
    print(figures.groupby("model", sort=False).agg(["mean", "min", "max"]).round(2).to_string())


def split(path: Path, folder: Path) -> tuple[Path, Path]:
    """Write the log as it stood before its newest period, and the sessions that began in that."""
    log = Sessions.read(path)
    [start] = period_starts(log, 1)
    files = folder / "train.parquet", folder / "test.parquet"
    parts = log.before(start), log.take(np.flatnonzero(log.moment[log.starts] >= start))
    for part, file in zip(parts, files, strict=True):
        times = pd.to_datetime(part.moment, unit="s", origin="2000-01-01")  # only for their order
        table = {"session_id": part.session, "item_id": part.ids[part.codes], "timestamp": times}
        duckdb.from_df(pd.DataFrame(table)).write_parquet(str(file))
    return files


def scored(model: str, seed: int, train: Path, test: Path, folder: Path) -> Figures:
    """Run `tfrec fit` and score its export, unless that has been done."""
    name, *settings = model.split(":")
    run = folder / "-".join([name, *settings, str(seed)])
    if not run.exists():
        chosen = [f"--model={name}", f"--seed={seed}", *(f"--set={each}" for each in settings)]
        measured_fit("--data", train, "--test", test, "--out", run, "--resume", *chosen)
    if not (record := run / "served.json").exists():
        record.write_text(json.dumps(through_runtime(run / "saved_model/1", Sessions.read(test))))
    return dict(json.loads(record.read_bytes()))


if __name__ == "__main__":
    main()
