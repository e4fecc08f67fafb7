"""Time every feature of TailNet through each interface, beside RecBole's NARM in the same run.

    python benchmarks/speed.py [--log TRAIN TEST]...

A small synthetic shop is timed first, and then each log, or else a large synthetic shop. RecBole is
installed into its own environment on the first run. Leave the machine idle meanwhile.
"""

import argparse
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from harness import (
    ENVIRONMENT,
    HERE,
    Figures,
    measured,
    measured_peer,
    recbole_python,
    write_peer_sessions,
)
from served import through_grpc, through_runtime
from tfrec_cli.main import prepare_tensorflow
from tfrec_core import Sessions, synthetic_shop

SMALL, LARGE = 3_000, 100_000
"""The sessions of the two synthetic shops."""
ROWS = {
    "import": "import, s",
    "read": "read, s",
    "first_epoch": "first epoch, s",
    "epoch": "later epochs, s",
    "to_recall": "train to the recall, s",
    "fit": "all of fit, s",
    "evaluate": "evaluate, s",
    "export": "export, s",
    "load": "load and answer, s",
    "request_ms": "one request, ms",
    "gigabytes": "peak memory, GB",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--log", nargs=2, type=Path, action="append", metavar=("TRAIN", "TEST"))
    parser.add_argument("--recall", type=float, default=0.68, help="the Recall@20 to train to")
    parser.add_argument("--epochs", type=int, default=6, help="the most to spend on that")
    parser.add_argument("--environment", type=Path, default=ENVIRONMENT)
    options = parser.parse_args()
    prepare_tensorflow()

    python = recbole_python(options.environment.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        shop = partial(write_shop, Path(scratch))
        tables = [
            timed(train.resolve(), test.resolve(), python, options.recall, options.epochs)
            for train, test in [shop(SMALL), *(options.log or [shop(LARGE)])]
        ]
    print(*tables, sep="\n")


def write_shop(folder: Path, sessions: int) -> tuple[Path, Path]:
    clicks = synthetic_shop(sessions)
    is_test = clicks["session_id"] >= 0.9 * sessions
    train, test = (folder / f"synthetic-{sessions}-{part}.csv" for part in ("train", "test"))
    clicks[~is_test].to_csv(train, index=False)
    clicks[is_test].to_csv(test, index=False)
    return train, test


def timed(train: Path, test: Path, python: Path, recall: float, epochs: int) -> str:
    """The table for one log."""
    training, tested = Sessions.read(train), Sessions.read(test)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_peer_sessions(training, tested, folder)
        peer = measured_peer(python, "recbole_sessions.py", folder, "NARM", epochs, recall)
        script = [sys.executable, HERE / "own_sessions.py", folder, train, test]
        own = measured([*script, str(epochs), str(recall)])
        own |= json.loads((folder / "own.json").read_bytes())
        columns = {
            "RecBole": peer | training_times(peer, recall),
            "Python": own | training_times(own, recall),
            "command": through_commands(train, test, tested.ids[0], folder / "run"),
            "SavedModel": through_runtime(folder / "run/saved_model/1", tested),
            "gRPC": through_grpc(folder / "run/saved_model", tested),
        }
    table = pd.DataFrame(columns).loc[list(ROWS)].astype(float).rename(index=ROWS)
    table["RecBole / Python"] = table["RecBole"] / table["Python"]
    lines = [
        f"\n{train.name}: {len(training.targets):,} examples, and {len(tested.targets):,} to test",
        table.to_string(na_rep="", float_format="{:.2f}".format),
        f"An epoch's matrix products alone would take {own['floor']:.2f} s, at the "
        f"{own['gigaflops']:.0f} GFLOPS of a large one.",
    ]
    for name, figures in columns.items():
        if "recalls" in figures:
            recalls = ", ".join(f"{100 * each:.2f}" for each in figures["recalls"])
            lines.append(f"{name}: Recall@20 after each epoch was {recalls}.")
        if "mrr@20" in figures:
            lines.append(f"{name}: {figures['recall@20']:.2%} and MRR {figures['mrr@20']:.2%}.")
    return "\n".join(lines)


def training_times(figures: Figures, recall: float) -> Figures:
    """Evaluation is not counted. A model that never reached `recall` has no time for it."""
    first, *later = times = figures["epoch_seconds"]
    reached = (n for n, each in enumerate(figures["recalls"], 1) if each >= recall)
    return {
        "first_epoch": first,
        "epoch": statistics.median(later),
        "to_recall": sum(times[:epochs]) if (epochs := next(reached, 0)) else None,
    }


def through_commands(train: Path, test: Path, item: str, run: Path) -> Figures:
    """Each is a whole process, with its imports."""

    def command(*arguments: object) -> Figures:
        return measured([Path(sys.executable).with_name("tfrec"), *map(str, arguments)])

    fit = command("fit", "--data", train, "--test", test, "--out", run)
    metrics = json.loads((run / "metrics.json").read_bytes())
    return {
        "import": command("--help")["seconds"],
        "read": command("inspect", train)["seconds"],
        "fit": fit["seconds"],
        "evaluate": command("evaluate", run, "--data", test)["seconds"],
        "export": command("export", run, "--out", run.with_name("exported"))["seconds"],
        "load": command("recommend", run, "--", item)["seconds"],
        "gigabytes": fit["gigabytes"],
        **metrics["test"],
    }


if __name__ == "__main__":
    main()
