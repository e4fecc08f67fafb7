"""Time a run through each interface, and load its server while new versions arrive.

    python benchmarks/serving.py RUN LOG

The requests are LOG's session prefixes or users. The server is whichever `tfrec serve` starts.
Leave the machine idle meanwhile.
"""

import argparse
import itertools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from clock import seconds
from harness import prefixes
from served import BATCH, Histories, examples, request, serving
from tfrec_cli.main import prepare_tensorflow
from tfrec_cli.models import load_run

REQUESTS = 5120
ROUNDS = 10
CLIENTS = 8
BOOSTS = (0.0, 3.0)
"""The default boost of odd and of even versions, so that a reply shows which one gave it."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="how long the load lasts")
    parser.add_argument("--swaps", type=int, default=1, help="the new versions in that time")
    parser.add_argument("--bare-stubs", action="store_true", help="load it without Client")
    options = parser.parse_args()

    prepare_tensorflow()
    from tfrec_export import export_saved_model

    model = load_run(options.run).model
    histories = read_histories(model, options.log)
    print(f"{len(histories):,} histories, of {np.median(list(map(len, histories))):g} items each")
    with tempfile.TemporaryDirectory() as scratch:
        exports = [export_saved_model(model, scratch, tail_boost=boost) for boost in BOOSTS]
        base = Path(scratch, "served")
        shutil.copytree(exports[0], base / "1")
        with serving(base) as (address, process):
            time_interfaces(model, exports[0], address, histories)
            apply_load(model, exports, base, address, process, histories, options)


def read_histories(model: Any, path: Path) -> Histories:
    from tfrec_core.histories import read_for

    log = read_for(model.config, path)
    if model.config.task == "users":
        histories = [ids.tolist() for ids in np.split(log.ids[log.codes], log.starts[1:])]
    else:
        histories = [history for history, _ in prefixes(log)]
    return [histories[n] for n in np.random.default_rng(0).integers(len(histories), size=REQUESTS)]


def connect(address: str, is_bare: bool) -> Callable[[list[str]], tuple[int, Any]]:
    """A client of its own, as a function from a history to the version and the scores."""
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    from tfrec_export import Client

    client, stub = Client(address), PredictionServiceStub(grpc.insecure_channel(address))

    def with_stub(history: list[str]) -> tuple[int, Any]:
        reply = stub.Predict(request([history]), 10)
        return reply.model_spec.version.value, reply.outputs["scores"].float_val[:]

    def with_client(history: list[str]) -> tuple[int, Any]:
        table = client.recommend([history])
        return table.attrs["versions"][0], table["score"].to_numpy()

    return with_stub if is_bare else with_client


def time_interfaces(model: Any, version: Path, address: str, histories: Histories) -> None:
    """The interfaces take turns, so that a slow spell of the machine falls on all of them."""
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    from tfrec_export import Client, Runtime

    runtime, loaded = Runtime(version), tf.saved_model.load(str(version))
    stub = PredictionServiceStub(grpc.insecure_channel(address))
    interfaces: dict[str, tuple[Callable[[Histories], Any], Callable[[Any], Any]]] = {
        "tf.saved_model.load": (lambda b: tf.constant(examples(b)), loaded.signatures["recommend"]),
        "Runtime": (examples, lambda batch: runtime.predict("recommend", batch)),
        "gRPC, bare stub": (request, stub.Predict),
        "gRPC, Client": (list, Client(address).recommend),
        "model.recommend": (list, model.recommend),
    }
    times: dict[tuple[str, int], list[float]] = {}
    for turn, (name, (prepare, call)) in itertools.product(range(ROUNDS), interfaces.items()):
        part = histories[turn::ROUNDS]
        for size, starts in ((1, range(BATCH)), (BATCH, [0, BATCH, 0, BATCH])):
            batches = [prepare(part[start : start + size]) for start in starts]
            times.setdefault((name, size), []).extend(seconds(call, batch) for batch in batches)

    print(f"{'':22}{'median, ms':>12}{'p99, ms':>10}{'speed-up':>10}{f'a second, by {BATCH}':>20}")
    plain = np.median(times["tf.saved_model.load", 1])
    for name in interfaces:
        median, p99 = np.percentile(times[name, 1], [50, 99])
        rate = BATCH / np.median(times[name, BATCH])
        print(f"{name:22}{1e3 * median:12.2f}{1e3 * p99:10.2f}{plain / median:9.1f}×{rate:20,.0f}")


def apply_load(
    model: Any,
    exports: list[Path],
    base: Path,
    address: str,
    process: int,
    histories: Histories,
    options: argparse.Namespace,
) -> None:
    """Each client asks again as soon as it is answered. Every reply is checked."""
    from tfrec_export import ServerError

    expected = [
        model.recommend(histories, tail_boost=boost)["score"].to_numpy().reshape(len(histories), -1)
        for boost in BOOSTS
    ]
    duration, swaps = options.seconds, options.swaps
    end = time.monotonic() + duration

    def ask(first: int) -> list[tuple[float, int, bool]]:
        replies, call = [], connect(address, options.bare_stubs)
        for row in itertools.cycle(range(first, len(histories), CLIENTS)):
            if (start := time.monotonic()) > end:
                break
            try:
                version, scores = call(histories[row])
            except ServerError, grpc.RpcError:
                replies.append((time.monotonic() - start, 0, True))
                continue
            elapsed, errors = time.monotonic() - start, scores - expected[(version - 1) % 2][row]
            replies.append((elapsed, version, np.abs(errors).max() < 1e-3))
        return replies

    with ThreadPoolExecutor(CLIENTS) as pool:
        asking = pool.map(ask, range(CLIENTS))
        memory = []
        for version in range(1, swaps + 2):
            if version > 1:
                copy = shutil.copytree(exports[(version - 1) % 2], base / "next")
                copy.rename(base / str(version))
            for _ in range(2):
                time.sleep(duration / (swaps + 1) / 2)
                memory.append(resident_megabytes(process))
        elapsed, versions, is_right = np.array(list(itertools.chain(*asking))).T

    median, p99, worst = 1e3 * np.percentile(elapsed, [50, 99, 100])
    print(
        f"{CLIENTS} clients for {duration:g} s: {len(elapsed):,} replies from "
        f"{len(set(versions) - {0})} versions, {np.sum(versions == 0)} failed and "
        f"{np.sum(is_right == 0)} wrong. Median {median:.1f}, p99 {p99:.1f}, worst {worst:.0f} ms"
    )
    print("The memory of `tfrec serve`, twice under each version, MB:", *memory)


def resident_megabytes(process: int) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) * 1024 // 10**6


if __name__ == "__main__":
    main()
