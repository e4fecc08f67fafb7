"""A made-up shop, for the first run and for tests. Its figures say nothing about real logs."""

import itertools

import numpy as np
import pandas as pd

AISLES = (
    ("kettle", "teapot", "mug", "tea tray", "strainer"),
    ("desk lamp", "notebook", "pen pot", "desk clock", "letter rack"),
    ("tent", "rucksack", "lantern", "camp stove", "flask"),
    ("trowel", "planter", "watering can", "bird feeder", "garden stool"),
    ("saucepan", "skillet", "ladle", "mixing bowl", "apron"),
    ("bicycle bell", "helmet", "pannier", "saddle", "bicycle pump"),
    ("cushion", "blanket", "rug", "vase", "candle holder"),
    ("scarf", "raincoat", "umbrella", "cap", "tote bag"),
)
COLOURS = ("black", "white", "blue", "red", "green", "amber")
STYLES = ("Classic", "Everyday", "Nordic", "Vintage", "Artisan")


def synthetic_shop(sessions: int = 10_000, seed: int = 0) -> pd.DataFrame:
    """Four weeks of synthetic clicks on 1,200 products, with a long tail.

    A shopper keeps to one aisle, tends to keep a product's kind, colour or style from one click
    to the next, and sometimes goes back. One in four browses with little regard for popularity.
    A user comes about four times, to two neighbouring aisles, and starts with one colour.

    Returns:
        The columns `session_id`, `item_id`, `timestamp` and `user_id`.
    """
    rng = np.random.default_rng(seed)
    # Each aisle has the same grid of (style, colour, kind).
    grid = np.array(list(itertools.product(*map(range, (len(STYLES), len(COLOURS), 5)))))
    names = np.array(
        [[f"{STYLES[s]} {COLOURS[c]} {kinds[k]}" for s, c, k in grid] for kinds in AISLES]
    )
    likeness = 1.6 * np.sum(grid[:, None] == grid[None], axis=-1) - 50 * np.eye(len(grid))
    appeal = rng.normal(0, 1.2, names.shape) - 0.5 * grid[:, 0] - 0.2 * grid[:, 1]

    aisle = rng.integers(len(AISLES), size=sessions)
    taste = np.where(rng.random(sessions) < 0.25, 0.15, 1.3)[:, None] * appeal[aisle]
    lengths = np.minimum(1 + rng.geometric(0.28, sessions), 15)
    clicks = np.zeros((sessions, lengths.max()), int)
    for step in range(lengths.max()):
        logits = taste + (likeness[clicks[:, step - 1]] if step else 0)
        clicks[:, step] = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
        if step > 1:
            goes_back = rng.random(sessions) < 0.15
            clicks[goes_back, step] = clicks[goes_back, step - 2]

    session, step_of = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
    seconds = np.sort(rng.integers(28 * 86_400, size=sessions))[session] + 40 * step_of
    alike = np.lexsort((rng.random(sessions), grid[clicks[:, 0], 1], aisle // 2))
    user = np.cumsum(rng.random(sessions) < 0.25)[np.argsort(alike)]
    return pd.DataFrame(
        {
            "session_id": session,
            "item_id": names[aisle[session], clicks[session, step_of]],
            "timestamp": pd.Timestamp("2026-03-01") + pd.to_timedelta(seconds, unit="s"),
            "user_id": user[session],
        }
    )
