"""Small logs, models and servers for tests."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tfrec_cli.models import MODELS
from tfrec_core import Vocabulary

ROOT = Path(__file__).parents[1]
USER_MODELS = [name for name, entry in MODELS.items() if entry.task == "users"]
SMALL = {"dim": 6, "units": 5, "attention_units": 4, "max_length": 6, "links": 9}


def each_of(names, *always):
    """Parameters of which only `always` are in the quick run."""
    return [pytest.param(n, marks=() if n in always else pytest.mark.thorough) for n in names]


def log_of(sessions):
    rows = [(number, item) for number, items in enumerate(sessions) for item in items]
    return pd.DataFrame(rows, columns=["session_id", "item_id"])


def ring_log(sessions=300, items=60, seed=0):
    """A planted pattern: item n is always followed by item n + 1."""
    rng = np.random.default_rng(seed)
    firsts, lengths = rng.integers(items, size=sessions), rng.integers(2, 7, size=sessions)
    return log_of(
        [f"i{(first + step) % items}" for step in range(length)]
        for first, length in zip(firsts, lengths, strict=True)
    )


def clubs_log(users=240, clubs=8, seed=0):
    """A planted pattern: each user likes 7 of the 10 items of one club."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"u{seed}-{user}", f"i{10 * (user % clubs) + item}")
        for user in range(users)
        for item in rng.permutation(10)[:7]
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id"])


def vocabulary_of(size=30, head_size=6):
    """Item `i7` has the index 7."""
    return Vocabulary([f"i{n}" for n in range(size)], 1000 // np.arange(1, size + 1), head_size)


def randomize(layer, scale=0.5, seed=0):
    """Give every weight a part to play: many start at zero."""
    rng = np.random.default_rng(seed)
    for weight in layer.weights:
        if weight.trainable or weight.name in ("pairs", "strengths", "trends"):
            weight.assign(rng.normal(0, scale, weight.shape))
        elif weight.name == "likeness":
            weight.assign(rng.random(weight.shape))
        elif weight.name == "chances":
            weight.assign(rng.random(weight.shape) / weight.shape[1])
        elif weight.name == "targets":
            weight.assign(rng.integers(weight.shape[0], size=weight.shape))
        elif weight.name == "share":
            weight.assign(0.4)
    return layer


def random_model(name, vocabulary=None, **settings):
    model_class, preset = MODELS[name].load()
    small = {key: SMALL[key] for key in SMALL.keys() & model_class.config_class.model_fields}
    return randomize(model_class(vocabulary or vocabulary_of(), **preset | small | settings), 0.3)


def score_prefixes(model, items, starts):
    """The network's own scores of every prefix of packed rows, as training sees them."""
    return model._log_probabilities(model._encode(items, starts))


@contextmanager
def serving(base, *options, **process_options):
    """`tfrec serve` on a free port. It runs TF Serving if that is on the PATH."""
    command = [sys.executable, ROOT / "tools/serve.py", base, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **process_options) as process:
        try:
            lines = (re.match(r"Serving \S+ at (\S+),", line) for line in process.stdout)
            yield next(filter(None, lines))[1]
        finally:
            process.terminate()
    assert process.returncode == 0
