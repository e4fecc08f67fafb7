"""Ways to show more of the tail, compared at equal tail share on a log's validation period.

python benchmarks/tail_rules.py LOG --shares 0.15 0.25
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfrec_cli.main import prepare_tensorflow

prepare_tensorflow()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from rich.console import Console  # noqa: E402
from scipy.optimize import brentq  # noqa: E402

from tfrec_core import Recommender, Sessions, evaluate  # noqa: E402
from tfrec_core.arrays import Tensor  # noqa: E402
from tfrec_core.dial import Sweep  # noqa: E402
from tfrec_core.examples import Examples  # noqa: E402
from tfrec_core.exposure import measure_rarity  # noqa: E402
from tfrec_core.protocol import fit_candidate  # noqa: E402
from tfrec_core.splitting import split  # noqa: E402
from tfrec_tail import TailNet  # noqa: E402
from tfrec_tail.config import UNAIDED  # noqa: E402

SHOWN = ["tail@20", "recall@20", "mrr@20", "tail_recall@20", "tail_coverage@20"]
NETWORKS: dict[str, dict[str, Any]] = {
    "with the mechanism": {},
    "with it supervised": {"supervision": 1},
    "without it": {"preference": False},
}
Outputs = dict[str, Tensor]


class Rescored(Recommender):
    """A model whose scores gain `strength` times a term."""

    def __init__(self, model: Recommender, term: Callable[[Outputs], Tensor]) -> None:
        super().__init__(model.vocabulary)
        self.model, self.term = model, term
        self.strength = self.add_weight((), "zeros")
        self.built = True

    @property
    def max_length(self) -> int:
        return self.model.max_length

    def call(self, history: Tensor) -> Outputs:
        outputs = self.model(history)
        return {"scores": outputs["scores"] + self.strength * self.term(outputs)}

    def at_share(self, examples: Examples, share: float, strongest: float) -> dict[str, float]:
        def excess(strength: float) -> float:
            self.strength.assign(strength)
            return evaluate(self, sample)["tail@20"] - share

        sample = examples.sample(10_000)
        self.strength.assign(brentq(excess, -strongest, strongest, rtol=0.01))
        return evaluate(self, examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.15, 0.25])
    parser.add_argument("--held-out", type=int, default=1, help="2 if the log holds its test too")
    options = parser.parse_args()
    training, (validation, *_) = split(Sessions.read(options.log), options.held_out)

    rows = {}
    for network, settings in NETWORKS.items():
        model = fit_candidate(
            TailNet,
            training,
            validation.examples,
            settings=UNAIDED | {"negatives": 2048} | settings,
            epochs=None,
            seed=0,
            console=Console(stderr=True),
        ).model
        measure_rarity(model, training)
        for key, figures in rules(model, validation.examples, options.shares).items():
            rows[(key[0], network, key[1])] = figures
    print((100 * pd.DataFrame(rows).T[SHOWN].sort_index()).round(2).to_string())


def rules(
    model: Recommender, examples: Examples, shares: list[float]
) -> dict[tuple[float, str], dict[str, float]]:
    """The figures by share and rule. A share of 0 stands for no boost."""
    vocabulary = model.vocabulary
    is_tail = np.float32(np.arange(len(vocabulary)) >= vocabulary.head_size)
    uniform = model.with_vocabulary(vocabulary, boost_rule="uniform")
    dials, terms = {"targeted": model, "uniform": uniform}, {}
    if dict(model.config)["preference"]:
        scaled = Rescored(model, lambda outputs: outputs["tail_preference"][:, None] * is_tail)
        terms["uniform × R_tail"] = scaled, 100.0
    else:
        dials["proportion"] = uniform.with_vocabulary(vocabulary, head_quota=True)
        terms["log-popularity"] = Rescored(model, lambda _: -vocabulary.log_popularity()), 2.0

    found = {}
    for name, dial in dials.items():
        sweep = Sweep(dial, examples)
        found[0.0, "proportion" if name == "proportion" else "none"] = sweep.at(0.0)
        found |= {(share, name): sweep.at(sweep.boost_for_share(share)) for share in shares}
    for name, (rescored, strongest) in terms.items():
        found |= {(share, name): rescored.at_share(examples, share, strongest) for share in shares}
    return found


if __name__ == "__main__":
    main()
