"""What a larger catalogue, and a longer log, cost in time and memory.

    python benchmarks/scale.py [catalogue] [pipeline] [log]

The logs are synthetic. The longest needs 10 GB of disk. Leave the machine idle meanwhile.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np

import reading
from clock import median_milliseconds, seconds
from harness import measured_fit
from tfrec_cli.main import prepare_tensorflow

CLICKS, CLICKS_PER_SESSION = 6_000_000, 5
SMALL_MODEL = ["--model=bpr-mf", "--set=dim=8", "--set=negatives=8", "--set=batch_clicks=20000"]
"""It gets through a long log quickly, and its own memory hides none of the log's."""


def write_catalogue(path: Path, items: int) -> None:
    """Every item begins a session. The other clicks are near it, or on a popular item."""
    duckdb.connect().sql(f"""
        SELECT session AS session_id, 'sku-' || CASE
            WHEN click = 0 THEN first
            WHEN hash(session, click) % 2 = 0 THEN (first + hash(click, session) % 9) % {items}
            ELSE floor(pow(hash(-session, click) / 2^64, 4) * {items})::BIGINT END AS item_id
        FROM (
            SELECT session, session * 7919 % {items} AS first,
                unnest(range(2 + session % {2 * CLICKS_PER_SESSION - 3})) AS click
            FROM range({CLICKS // CLICKS_PER_SESSION}) AS numbers(session)
        )
    """).write_parquet(str(path))


def catalogue(folder: Path) -> list[str]:
    """`tfrec fit` for two epochs, and then requests to its export."""
    figures = {}
    for items in (20_000, 1_000_000):
        write_catalogue(log := folder / f"{items}.parquet", items)
        usage = measured_fit("--data", log, "--epochs", 2, "--out", folder / str(items))
        metrics = json.loads((folder / f"{items}/metrics.json").read_bytes())
        figures[items] = usage | {"epoch": metrics["epoch_seconds"][-1]}

    from tfrec_export import Runtime, make_example

    lines = []
    for items, each in figures.items():
        clicks = np.random.default_rng(0).integers(items, size=(300, 3))
        requests = ([make_example([f"sku-{item}" for item in history])] for history in clicks)
        runtime = Runtime(folder / f"{items}/saved_model/1")
        request = median_milliseconds(partial(runtime.predict, "recommend"), requests)
        lines.append(
            f"{items:>11,} items   epoch {each['epoch']:.1f} s "
            f"({each['epoch'] / figures[20_000]['epoch']:.2f}×), fit {each['seconds']:.0f} s and "
            f"{each['gigabytes']:.2f} GB, request {request:.2f} ms"
        )
    return lines


def pipeline(folder: Path) -> list[str]:
    """An epoch of TailNet's batches with nothing to take them, against training on some."""
    from tfrec_core import Sessions
    from tfrec_tail import TailNet

    lines = []
    for items in (20_000, 1_000_000):
        write_catalogue(path := folder / f"{items}.parquet", items)
        model = TailNet.for_log(log := Sessions.read(path))
        batches = model.dataset(log)
        alone = CLICKS / seconds(batches.reduce, 0, lambda count, _: count + 1)
        model.fit(batches.take(1), verbose=0)
        tenth = batches.take(len(batches) // 10)
        trained = CLICKS / 10 / seconds(lambda: model.fit(tenth, verbose=0))  # noqa: B023
        lines.append(
            f"{items:>11,} items   {alone:,.0f} clicks a second alone, {trained:,.0f} in training "
            f"({alone / trained:.0f}×)"
        )
    return lines


def log(folder: Path) -> list[str]:
    """`tfrec fit` for an epoch, from a CSV file in YOOCHOOSE's format."""
    lines, path = [], folder / "clicks.dat"
    for sessions in (2_800_000, 28_000_000):
        reading.write_log(path, sessions)
        run = folder / f"{sessions}-sessions"
        usage = measured_fit("--data", path, "--epochs", 1, "--out", run, *SMALL_MODEL)
        clicks = json.loads((run / "metrics.json").read_bytes())["data"]["events"]
        lines.append(f"{clicks:>11,} clicks  {usage['seconds']:.0f} s, {usage['gigabytes']:.2f} GB")
    return lines


def main() -> None:
    parts = {part.__name__: part for part in (log, catalogue, pipeline)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    names = parser.parse_args().parts
    prepare_tensorflow()
    with tempfile.TemporaryDirectory() as scratch:
        lines = [line for name in names for line in parts[name](Path(scratch))]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
