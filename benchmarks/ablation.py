"""What each of TailNet's additions is worth, by leaving it out.

    python benchmarks/ablation.py LOG [--only NAME...]

The steps are those of `tfrec fit`, and the test is the newest period of LOG.
"""

import argparse
from pathlib import Path
from typing import Any

from tfrec_cli.main import prepare_tensorflow

IN_SCORING: dict[str, dict[str, Any]] = {
    "nothing": {},
    "transitions": {"transition_share": 0.0},
    "trends": {"trend": 0.0},
    "temperature": {"temperature": 1.0},
}
"""These leave training as it is, so they share one."""
IN_TRAINING: dict[str, dict[str, Any]] = {
    "item-rate": {"item_rate": 1.0},
    "that-and-placing": {"item_rate": 1.0, "placing": False},
    "repeats": {"repeat_pointer": False},
    "recency-and-trends": {"half_life": 0.0},
    "softmax-attention": {"softmax_attention": False},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--only", nargs="*", choices=IN_TRAINING, default=list(IN_TRAINING))
    options = parser.parse_args()
    prepare_tensorflow()

    from rich.console import Console

    from tfrec_core import Hardware, Recommender, Sessions, evaluate
    from tfrec_core.protocol import fit_candidate
    from tfrec_core.splitting import split
    from tfrec_core.training import catch_up
    from tfrec_tail import TailNet

    training, (validation, test) = split(Sessions.read(options.log), 2)
    so_far, is_new = validation.so_far()
    quiet = Console(quiet=True)

    def trained(settings: dict[str, Any]) -> Recommender:
        found = fit_candidate(
            TailNet,
            training,
            validation.examples,
            settings=settings,
            epochs=None,
            seed=0,
            console=quiet,
        )
        return catch_up(found.model, so_far, is_new, quiet, Hardware())

    def show(name: str, model: Recommender) -> None:
        figures = evaluate(model, test.examples)
        print(f"without {name:20}{figures['recall@20']:8.2%}{figures['mrr@20']:8.2%}", flush=True)

    whole = trained({})
    for name, changes in IN_SCORING.items():
        model = whole.with_vocabulary(whole.vocabulary, **changes)
        model.solve(so_far)
        show(name, model)
    for name in options.only:
        show(name, trained(IN_TRAINING[name]))


if __name__ == "__main__":
    main()
