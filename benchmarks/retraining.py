"""One more day by `fit --from`, against training afresh on every day.

    python benchmarks/retraining.py FOLDER [OPTIONS OF FIT]

FOLDER holds `train.parquet`, which has a `day` column, and `test.parquet`. Each command is timed
as a nightly job would run it, without a test log, and its result is scored afterwards.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from harness import HERE, measured_fit


def main() -> None:
    data, options = Path(sys.argv[1]), sys.argv[2:]
    with tempfile.TemporaryDirectory() as name:
        scratch, log = Path(name), duckdb.read_parquet(str(data / "train.parquet"))
        [(last,)] = log.max("day").fetchall()
        log.filter(f"day < {last}").write_parquet(str(scratch / "old.parquet"))
        log.filter(f"day = {last}").write_parquet(str(scratch / "new.parquet"))
        commands = {
            "yesterday": ["--data", scratch / "old.parquet"],
            "afresh": ["--data", data / "train.parquet"],
            "from the new day": [
                "--from",
                scratch / "yesterday",
                "--data",
                scratch / "new.parquet",
            ],
            "from every day": ["--from", scratch / "yesterday", "--data", data / "train.parquet"],
        }
        lines = []
        for run, arguments in commands.items():
            usage = measured_fit(*arguments, *options, "--out", scratch / run)
            scoring = [HERE.parent / "tools/evaluate.py", scratch / run, "--json"]
            scoring += ["--data", data / "test.parquet"]
            figures = json.loads(subprocess.check_output([sys.executable, *map(str, scoring)]))
            lines.append(
                f"{run:17} {usage['seconds']:6.1f} s {usage['gigabytes']:5.2f} GB  "
                + "  ".join(f"{name} {100 * figures[name]:.2f}" for name in list(figures)[:5])
            )
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
