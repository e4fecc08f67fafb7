"""Time TailNet against RecBole's NARM, on the same clicks and in the same run.

    python benchmarks/sessions.py TRAIN TEST

RecBole is installed into its own environment on the first run. Leave the machine idle meanwhile.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfrec_cli.main import prepare_tensorflow
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import period_starts

HERE = Path(__file__).resolve().parent
NARM_LENGTH = 20
# These keep glibc from handing memory back to the kernel after each step, which slows PyTorch.
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
Figures = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--narm-epochs", type=int, default=2)
    parser.add_argument("--environment", type=Path, default=HERE.parent / ".venv-recbole")
    options = parser.parse_args()

    train, test = Sessions.read(options.train), Sessions.read(options.test)
    python = recbole_python(options.environment.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        # NARM gets the examples of tfrec's timed epochs, which leave out the validation period.
        timed = train.before(period_starts(train, 1)[0])
        narm = run_narm(python, timed, test, options.narm_epochs, Path(scratch))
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
        ("peak memory, GB", "gigabytes"),
    ]:
        print(f"{label:28}{narm[key]:10.2f}{ours[key]:10.2f}{narm[key] / ours[key]:8.1f}×")
    print(f"\nThe whole fit command: {ours['seconds']:.0f} s, {len(ours['epoch_seconds'])} epochs")
    print(f"One request in the C++ runtime: {ours['request_ms']:.2f} ms (median)")
    for name in ("recall@20", "mrr@20"):
        print(
            f"{name}: {ours['served'][name]:.2%} from the SavedModel, {ours['test'][name]:.2%} in "
            f"metrics.json; NARM, stopped after {options.narm_epochs} epochs, {narm[name]:.2%}"
        )


def recbole_python(environment: Path) -> Path:
    """The Python of RecBole's environment, which is made or completed as needed."""
    python = environment / "bin/python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    install = [str(python), "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "-r", str(HERE / "recbole-requirements.txt")], check=True)
    # RecBole's own requirements bring in Ray, which it needs only for tuning.
    subprocess.run([*install, "--no-deps", "recbole==1.2.1", "thop"], check=True)
    return python


def run_narm(python: Path, train: Sessions, test: Sessions, epochs: int, folder: Path) -> Figures:
    """Write RecBole's input, with items numbered so that any id is safe in it, and run NARM."""
    numbers: dict[str, int] = {}
    (folder / "log").mkdir()
    for name, sessions in (("train", train), ("test", test)):
        with (folder / f"log/log.{name}.inter").open("w") as file:
            print("session_id:token\titem_id_list:token_seq\titem_id:token", file=file)
            for row, (history, target) in enumerate(prefixes(sessions)):
                *past, following = (
                    str(numbers.setdefault(item, len(numbers)))
                    for item in [*history[-NARM_LENGTH:], target]
                )
                print(row, " ".join(past), following, sep="\t", file=file)
    print("Training NARM. An epoch takes minutes.", flush=True)
    command = [python, "-W", "ignore", HERE / "recbole_narm.py", folder, str(epochs)]
    usage = measured(command, cwd=folder, env=os.environ | TUNED_ALLOCATOR)
    return usage | dict(json.loads((folder / "narm.json").read_text()))


def run_tfrec(train_file: Path, test_file: Path, test: Sessions, folder: Path) -> Figures:
    """Run `fit` with its defaults, then time and score what it wrote."""
    run = folder / "run"
    fit = [sys.executable, HERE.parent / "tools/fit.py"]
    usage = measured([*fit, "--data", train_file, "--test", test_file, "--out", run])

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
    latencies = [seconds(runtime.predict, "recommend", [request]) for request in requests[:2000]]
    return {
        "served": {
            "recall@20": len(places) / len(targets),
            "mrr@20": np.sum(1 / (places + 1)) / len(targets),
        },
        "request_ms": 1000 * statistics.median(latencies),
    }


def prefixes(sessions: Sessions) -> Iterator[tuple[list[str], str]]:
    """Each history, with the item that came next."""
    for clicks in np.split(sessions.ids[sessions.codes], sessions.starts[1:]):
        for length in range(1, len(clicks)):
            yield clicks[:length].tolist(), clicks[length]


def measured(command: list[Any], **options: Any) -> Figures:
    """Run a program, and return its wall time and peak memory (Linux reports kilobytes)."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, **options).pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}


def seconds(function: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
