"""Time the VAE against RecBole's MultiVAE, on the same users and in the same run.

    python benchmarks/users.py RATINGS

RecBole is installed into its own environment on the first run. Leave the machine idle meanwhile.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd

from harness import ENVIRONMENT, Figures, measured_peer, recbole_python
from held_out_users import Split, accuracy, fit_and_score, split_users
from tfrec_cli.main import prepare_tensorflow

EPOCHS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", type=Path)
    parser.add_argument("--multivae-batch", type=int, default=512)
    parser.add_argument("--environment", type=Path, default=ENVIRONMENT)
    options = parser.parse_args()
    prepare_tensorflow()

    python = recbole_python(options.environment.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        split = split_users(options.ratings, folder, seed=0)
        peer = run_multivae(python, split, options.multivae_batch, folder)
        whole = fit_and_score(split, folder / "run", "--model", "vae")
        epochs = train_until(peer["ndcg@100"], split)

    theirs, ours = peer["epoch_seconds"], epochs["seconds"]
    print(f"\n{'':30}{'MultiVAE':>10}{'vae':>10}{'ratio':>9}")
    for label, peers, own in [
        (f"to NDCG@100 {peer['ndcg@100']:.4f}, s", sum(theirs), ours.sum()),
        ("median epoch, s", statistics.median(theirs), ours.median()),
        ("peak memory, GB", peer["gigabytes"], whole["gigabytes"]),
    ]:
        print(f"{label:30}{peers:10.2f}{own:10.2f}{peers / own:8.1f}×")
    reached = "reached" if epochs["ndcg@100"].max() >= peer["ndcg@100"] else "DID NOT REACH"
    print(
        f"\nThe variational part alone {reached} it in {len(ours)} epochs. The first took "
        f"{ours[0]:.2f} s, with building and compiling.\nThe whole fit command: "
        f"{whole['seconds']:.0f} s, NDCG@100 {whole['ndcg@100']:.4f} from the SavedModel, and "
        f"{whole['request_ms']:.2f} ms a request."
    )


def run_multivae(python: Path, split: Split, batch: int, folder: Path) -> Figures:
    """Write RecBole's input, with ids numbered so that any is safe in it, and run MultiVAE."""
    train = pd.read_csv(split.train, dtype=str, keep_default_na=False)
    codes, ids = pd.factorize(train["item_id"])
    numbered = {"user_id:token": pd.factorize(train["user_id"])[0], "item_id:token": codes}
    (folder / "log").mkdir()
    pd.DataFrame(numbered).to_csv(folder / "log/log.inter", sep="\t", index=False)
    numbers = {item: str(number) for number, item in enumerate(ids)}
    inputs = [[numbers[item] for item in items if item in numbers] for items in split.inputs]
    (folder / "inputs.json").write_text(json.dumps(inputs))

    figures = measured_peer(python, "recbole_multivae.py", folder, EPOCHS, batch)
    lists = [[ids[int(number)] for number in row] for row in figures.pop("lists")]
    return figures | accuracy(lists, split)


def train_until(ndcg: float, split: Split) -> pd.DataFrame:
    """Each epoch's time and NDCG@100, without the item path, until one is as good as `ndcg`."""
    import keras

    from tfrec_core import Histories
    from tfrec_core.reading import read_log
    from tfrec_vae import VAE

    log = Histories.of(read_log(split.train, "users"))
    keras.utils.set_random_seed(0)
    epochs: list[Figures] = []
    start = time.perf_counter()
    model = VAE.for_log(log, links=0)

    def after_epoch(epoch: int, logs: Figures) -> None:
        nonlocal start
        elapsed = time.perf_counter() - start
        lists = model.recommend(split.inputs, k=100).groupby("history")["item_id"].agg(list)
        epochs.append({"seconds": elapsed, **accuracy(lists.tolist(), split)})
        model.stop_training = epochs[-1]["ndcg@100"] >= ndcg
        start = time.perf_counter()

    timer = keras.callbacks.LambdaCallback(on_epoch_end=after_epoch)
    model.fit(log, epochs=EPOCHS, callbacks=[timer], verbose=0)
    return pd.DataFrame(epochs)


if __name__ == "__main__":
    main()
