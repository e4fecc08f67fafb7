"""Holding users out of a ratings file, and scoring a SavedModel on them.

The split and the metrics share no code with tfrec's own.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clock import median_milliseconds
from harness import Figures, measured_fit
from tfrec_core import read_interactions


@dataclass
class Split:
    """The files that `fit` is given, and each test user's input and targets."""

    train: Path
    test: Path
    inputs: list[list[str]]
    targets: list[set[str]]


def split_users(ratings: Path, folder: Path, seed: int) -> Split:
    """Hold out a sixth of the users who have 5 positives: 1,000 of MovieLens 1M, at most 10,000."""
    table = read_interactions(ratings, task="users")
    if "rating" in table:
        table = table[table["rating"] >= 4]
    table = table[["user_id", "item_id"]].astype(str).drop_duplicates()
    table = table[table.groupby("user_id")["item_id"].transform("size") >= 5]

    rng = np.random.default_rng(seed)
    users = rng.permutation(sorted(set(table["user_id"])))
    is_test = table["user_id"].isin(users[: min(round(len(users) // 6, -2) or 10, 10_000)])
    split = Split(folder / "train.csv", folder / "test.csv", [], [])
    table[~is_test].to_csv(split.train, index=False)
    table[is_test].to_csv(split.test, index=False)
    for _, items in table[is_test].groupby("user_id")["item_id"]:
        shuffled = rng.permutation(items.to_numpy()).tolist()
        split.targets.append(set(shuffled[: len(shuffled) // 5]))
        split.inputs.append(shuffled[len(shuffled) // 5 :])
    return split


def accuracy(lists: list[list[str]], split: Split) -> dict[str, float]:
    """NDCG@100, Recall@20 and Recall@50 of each test user's list."""
    gains = 1 / np.log2(np.arange(100) + 2)
    rows = []
    for shown, targets in zip(lists, split.targets, strict=True):
        hits = np.array([item in targets for item in shown])
        rows.append(
            {
                "ndcg@100": gains[: len(hits)] @ hits / gains[: len(targets)].sum(),
                **{f"recall@{k}": hits[:k].sum() / min(k, len(targets)) for k in (20, 50)},
            }
        )
    return {str(name): float(mean) for name, mean in pd.DataFrame(rows).mean().items()}


def fit_and_score(split: Split, run: Path, *options: Any) -> Figures:
    """Run `fit`, then score and time its SavedModel in the C++ runtime."""
    usage = measured_fit("--data", split.train, "--test", split.test, "--out", run, *options)

    from tfrec_export import Runtime, make_example

    runtime = Runtime(run / "saved_model/1")
    requests = [make_example(history, k=100) for history in split.inputs]
    lists = [
        [item.decode() for item in row]
        for start in range(0, len(requests), 256)
        for row in runtime.predict("recommend", requests[start : start + 256])["items"]
    ]
    singly = ([request] for request in requests)
    latency = median_milliseconds(partial(runtime.predict, "recommend"), singly)
    return accuracy(lists, split) | usage | {"request_ms": latency}
