"""Timing and scoring an export, with none of tfrec's own evaluation."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clock import Laps, median_milliseconds
from harness import HERE, Figures, prefixes
from tfrec_core.sessions import Sessions

BATCH = 256
Histories = list[list[str]]


def through_runtime(version: Path, test: Sessions) -> Figures:
    """Speed and accuracy in the C++ runtime."""
    from tfrec_export import Runtime

    def lists_for(histories: Histories) -> Any:
        return predict(examples(histories))["items"]

    laps = Laps()
    predict = partial(Runtime(version).predict, "recommend")
    lists_for([[]])
    figures = {"load": laps.next(), **scored(lists_for, test)}
    requests = (examples([history]) for history, _ in prefixes(test))
    return figures | {"request_ms": median_milliseconds(predict, requests)}


def through_grpc(base: Path, test: Sessions) -> Figures:
    """The same from `tfrec serve` and a bare stub. Loading is from the start of its process."""
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    from tfrec_export.wire import read_tensor

    laps = Laps()
    with serving(base) as (address, _), grpc.insecure_channel(address) as channel:
        predict = PredictionServiceStub(channel).Predict
        predict(request([[]]))
        figures = {"load": laps.next()}
        figures |= scored(lambda batch: read_tensor(predict(request(batch)).outputs["items"]), test)
        requests = (request([history]) for history, _ in prefixes(test))
        return figures | {"request_ms": median_milliseconds(predict, requests)}


def scored(lists_for: Callable[[Histories], Any], test: Sessions) -> Figures:
    """The accuracy on every prefix, and the seconds that their lists took."""
    histories, targets = map(list, zip(*prefixes(test), strict=True))
    laps = Laps()
    lists = [lists_for(histories[n : n + BATCH]) for n in range(0, len(histories), BATCH)]
    elapsed = laps.next()
    wanted = np.array([[target.encode()] for target in targets], object)
    _, places = np.nonzero(np.concatenate(lists) == wanted)
    return {
        "evaluate": elapsed,
        "recall@20": len(places) / len(targets),
        "mrr@20": np.sum(1 / (places + 1)) / len(targets),
    }


@contextmanager
def serving(base: Path) -> Iterator[tuple[str, int]]:
    """Run `tfrec serve`, and yield its address and its process id."""
    command = [sys.executable, str(HERE.parent / "tools/serve.py"), str(base), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = (re.search(r"at (\S+), with [^.]*", line) for line in process.stdout or [])
            announcement = next(filter(None, lines))
            print("Serving", announcement[0])
            yield announcement[1], process.pid
        finally:
            process.terminate()


def examples(batch: Histories) -> Any:
    from tfrec_export import make_example

    return np.array([make_example(history) for history in batch], object)


def request(batch: Histories) -> Any:
    from tfrec_export.wire import DEFAULT_NAME, predict_request

    message = predict_request("recommend", examples(batch))
    message.model_spec.name = DEFAULT_NAME
    return message
