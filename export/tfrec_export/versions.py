"""The layout of a model base path: numbered folders, each with its warm-up requests."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog, PredictLog

WARMUP = "assets.extra/tf_serving_warmup_requests"


def list_versions(base: str | os.PathLike[str]) -> dict[int, Path]:
    """The folder of each version under `base`."""
    return {int(path.name): path for path in Path(base).glob("*") if path.name.isdecimal()}


def write_warmup(version: Path, requests: Iterable[PredictRequest]) -> None:
    """Store the requests that a server runs before it makes this version available."""
    (version / WARMUP).parent.mkdir()
    with tf.io.TFRecordWriter(str(version / WARMUP)) as writer:
        for request in requests:
            writer.write(PredictionLog(predict_log=PredictLog(request=request)).SerializeToString())


def read_warmup(version: Path) -> Iterator[PredictRequest]:
    """Those requests, if the version has any."""
    if (version / WARMUP).exists():
        for record in tf.data.TFRecordDataset(str(version / WARMUP)).as_numpy_iterator():
            yield PredictionLog.FromString(record).predict_log.request
