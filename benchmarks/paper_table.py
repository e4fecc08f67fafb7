"""The VAE paper's table for any MovieLens, with tfrec's other models below it.

    python benchmarks/paper_table.py ml-1m/ratings.dat --item-features ml-1m/movies.dat

Each seed holds out other users, and starts training afresh. Every model has its default settings,
and is scored from its SavedModel.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from held_out_users import fit_and_score, split_users
from tfrec_cli.main import prepare_tensorflow

PAPERS_MODELS = ["dae", "cdae", "cslim", "vae-plain", "vae-kl", "vae-fb"]
OTHER_MODELS = ["pop", "ease", "vae --set links=0", "vae"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", type=Path, help="a file, or a name such as movielens/1m")
    parser.add_argument("--item-features", type=Path, help="without them, cslim is SLIM")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=PAPERS_MODELS + OTHER_MODELS)
    options = parser.parse_args()
    prepare_tensorflow()

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.seeds):
            split, run = split_users(options.ratings, Path(scratch), seed), Path(scratch, "run")
            for model in options.models:
                arguments = ["--seed", seed, "--model", *model.split()]
                if model == "cslim" and options.item_features:
                    arguments += ["--item-features", options.item_features]
                rows.append({"model": model, **fit_and_score(split, run, *arguments)})
                shutil.rmtree(run)

    by_model = pd.DataFrame(rows).groupby("model", sort=False)
    table = by_model.mean()
    table.insert(1, "lowest", by_model["ndcg@100"].min())
    table.insert(2, "highest", by_model["ndcg@100"].max())
    print(f"\n{len(split.inputs):,} held-out users; means over {options.seeds} seeds")
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
