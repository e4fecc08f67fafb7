"""From a large CSV file to the first training step, against pandas.

    python benchmarks/reading.py [--rounds N]

The file is synthetic, with the format and the size of YOOCHOOSE's, and needs 1.7 GB of disk. Each
figure is that of a whole process, with the file in the page cache.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb

from harness import measured

SESSIONS, ITEMS, MIN_ITEM_CLICKS = 9_250_000, 52_739, 5


def write_log(path: Path, sessions: int) -> None:
    """As in the real file, sessions are numbered roughly, and not exactly, by time."""
    duckdb.connect().sql(f"""
        SELECT session,
            strftime(make_timestamp_ms(began + click * 60000 + (hash(click, began) % 50000)::INT),
                '%Y-%m-%dT%H:%M:%S.%gZ'),
            214500000 + floor(pow(hash(click, session) / 2^64, 5) * {ITEMS})::INT, 0
        FROM (
            SELECT xor(number, 3) AS session,
                1396310400000 + number * 1700 + (hash(-number) % 604800000)::INT AS began,
                unnest(range(1 + floor(-3.05 * ln(1 - hash(number) / 2^64))::INT)) AS click
            FROM range(4, {sessions} + 4) AS numbers(number)
        )
    """).write_csv(str(path), header=False)


def with_pandas(log: str, id_type: str = "int64") -> None:
    import pandas as pd

    types = {"session": id_type, "item": id_type}
    clicks = pd.read_csv(log, names=["session", "time", "item"], usecols=range(3), dtype=types)
    clicks["time"] = pd.to_datetime(clicks["time"], format="ISO8601")
    clicks = clicks.sort_values(["session", "time"], kind="stable")
    clicks = clicks[clicks.groupby("item")["item"].transform("size") >= MIN_ITEM_CLICKS]
    print(len(clicks[clicks.groupby("session")["item"].transform("size") > 1]), "clicks to learn")


def with_pandas_as_text(log: str) -> None:
    with_pandas(log, "str")


def with_tfrec(log: str) -> None:
    from tfrec_core.sessions import Sessions
    from tfrec_core.splitting import drop_rare_items

    counts = drop_rare_items(Sessions.read(log), MIN_ITEM_CLICKS).counts()
    print(counts["events"] - counts["sessions_too_short"], "clicks to learn")


def to_first_step(log: str) -> None:
    """`tfrec fit`, which is ended as soon as a step has been taken."""
    from tfrec_cli import job, main

    read = job.Job.read

    def read_then_arm(*arguments: Any, **options: Any) -> object:
        inputs = read(*arguments, **options)
        from tfrec_core.callbacks import ProgressBar

        setattr(ProgressBar, "on_train_batch_end", lambda *_, **__: os._exit(0))  # noqa: B010
        return inputs

    setattr(job.Job, "read", read_then_arm)  # noqa: B010
    main.main(["fit", "--data", log, "--out", f"{log}.run"])


TASKS = {
    each.__name__: each for each in (with_pandas, with_pandas_as_text, with_tfrec, to_first_step)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--task", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.task:
        TASKS[arguments.task[0]](arguments.task[1])
        return
    lines = []
    for sessions in (SESSIONS // 10, SESSIONS):
        with tempfile.TemporaryDirectory() as scratch:
            write_log(log := Path(scratch, "clicks.dat"), sessions)
            rounds = [
                {name: measured([sys.executable, __file__, "--task", name, log]) for name in TASKS}
                for _ in range(arguments.rounds)
            ]
        for name in TASKS:
            seconds = statistics.median(each[name]["seconds"] for each in rounds)
            peak = max(each[name]["gigabytes"] for each in rounds)
            lines.append(f"{sessions:>9,} sessions  {name:20} {seconds:6.1f} s {peak:5.2f} GB")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
