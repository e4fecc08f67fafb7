"""Time TailNet against RecBole's NARM, on the same clicks and in the same run.

    python benchmarks/sessions.py TRAIN TEST

RecBole is installed into its own environment on the first run. Leave the machine idle meanwhile.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

from harness import (
    ENVIRONMENT,
    Figures,
    measured_fit,
    measured_peer,
    prefixes,
    recbole_python,
    request_milliseconds,
    seconds,
    write_peer_sessions,
)
from tfrec_cli.main import prepare_tensorflow
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import period_starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--narm-epochs", type=int, default=2)
    parser.add_argument("--environment", type=Path, default=ENVIRONMENT)
    options = parser.parse_args()

    train, test = Sessions.read(options.train), Sessions.read(options.test)
    python = recbole_python(options.environment.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        # NARM gets the examples of tfrec's timed epochs, which leave out the validation period.
        timed = train.before(period_starts(train, 1)[0])
        write_peer_sessions(timed, test, Path(scratch))
        print("Training NARM. An epoch takes minutes.", flush=True)
        narm = measured_peer(
            python, "recbole_sessions.py", Path(scratch), "NARM", options.narm_epochs
        )
        ours = run_tfrec(options.train, options.test, test, Path(scratch))

    print(f"\n{len(timed.targets):,} examples an epoch; {len(test.targets):,} test prefixes")
    print(f"{'':28}{'NARM':>10}{'tailnet':>10}{'ratio':>9}")
    for figures in (narm, ours):
        figures["epoch"] = statistics.median(figures["epoch_seconds"])
        figures["fastest"] = min(figures["epoch_seconds"])
    for label, key in [
        ("median epoch, s", "epoch"),
        ("fastest epoch, s", "fastest"),
        ("evaluation, s", "evaluation_seconds"),
        ("one request, ms", "request_ms"),
        ("peak memory, GB", "gigabytes"),
    ]:
        print(f"{label:28}{narm[key]:10.2f}{ours[key]:10.2f}{narm[key] / ours[key]:8.1f}×")
    print(f"\nThe whole fit command: {ours['seconds']:.0f} s, {len(ours['epoch_seconds'])} epochs")
    for name in ("recall@20", "mrr@20"):
        print(
            f"{name}: {ours['served'][name]:.2%} from the SavedModel, {ours['test'][name]:.2%} in "
            f"metrics.json; NARM, stopped after {options.narm_epochs} epochs, {narm[name]:.2%}"
        )


def run_tfrec(train_file: Path, test_file: Path, test: Sessions, folder: Path) -> Figures:
    """Run `fit` with its defaults, then time and score what it wrote."""
    run = folder / "run"
    usage = measured_fit("--data", train_file, "--test", test_file, "--out", run)

    prepare_tensorflow()
    import tfrec_tail  # noqa: F401  (registers the model with Keras)
    from tfrec_core import Run, evaluate

    loaded = Run.load(run)
    evaluation = seconds(evaluate, loaded.model, test)
    served = score_saved_model(run / "saved_model/1", test)
    return loaded.metrics | usage | served | {"evaluation_seconds": evaluation}


def score_saved_model(version: Path, test: Sessions) -> Figures:
    """Accuracy and latency from the C++ runtime, sharing no code with tfrec's own evaluation."""
    from tfrec_export import Runtime, make_example

    runtime = Runtime(version)
    histories, targets = zip(*prefixes(test), strict=True)
    requests = [make_example(history) for history in histories]
    batches = (requests[start : start + 256] for start in range(0, len(requests), 256))
    lists = np.concatenate([runtime.predict("recommend", batch)["items"] for batch in batches])
    _, places = np.nonzero(lists == np.array([[target.encode()] for target in targets], object))
    return {
        "served": {
            "recall@20": len(places) / len(targets),
            "mrr@20": np.sum(1 / (places + 1)) / len(targets),
        },
        "request_ms": request_milliseconds(runtime, requests),
    }


if __name__ == "__main__":
    main()
