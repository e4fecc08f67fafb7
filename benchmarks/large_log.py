"""Time one epoch, and all of `fit`, on a synthetic log with the shape of MovieLens 20M.

    python benchmarks/large_log.py [OPTIONS OF FIT]

The log is made up, so the accuracy that is printed says nothing about real ones.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness import measured_fit

USERS, ITEMS, POSITIVES, TASTES = 137_000, 20_000, 10_000_000, 50


def synthetic_positives(users: int, seed: int) -> pd.DataFrame:
    """Users of log-normal activity, each with a taste that reshapes a steep popularity curve."""
    appeal = np.random.default_rng(0).lognormal(0, 1, (TASTES, ITEMS))
    appeal /= (np.arange(ITEMS) + 100) ** 1.7
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1.1, users).clip(max=60)
    lengths = (5 + activity / activity.mean() * (POSITIVES / USERS - 4.5)).astype(int)
    waits = (rng.standard_exponential(ITEMS) / appeal[user % TASTES] for user in range(users))
    items = [np.argpartition(wait, n)[:n].copy() for wait, n in zip(waits, lengths, strict=True)]
    return pd.DataFrame({"user_id": np.repeat(range(users), lengths), "item_id": np.hstack(items)})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        log, run = Path(scratch, "synthetic.csv"), Path(scratch, "run")
        synthetic_positives(USERS, seed=1).to_csv(log, index=False)
        usage = measured_fit(
            "--model", "vae", "--epochs", 1, "--data", log, "--out", run, *sys.argv[1:]
        )
        metrics = json.loads((run / "metrics.json").read_text())
    trained = metrics["data"]["training_examples"]
    for epoch in metrics["epoch_seconds"]:
        scaled = epoch * USERS / trained
        print(f"An epoch of {trained:,} users: {epoch:.1f} s, which makes {scaled:.1f} s for all")
    print(f"The whole command: {usage['seconds']:.0f} s, {usage['gigabytes']:.2f} GB")


if __name__ == "__main__":
    main()
