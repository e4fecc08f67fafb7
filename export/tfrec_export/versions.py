"""The layout of a model base path: numbered folders, and what each holds beside the model."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog, PredictLog

from tfrec_core.atomic import write_json

WARMUP = "assets.extra/tf_serving_warmup_requests"
DEFAULTS = "assets.extra/defaults.json"


def base_path(folder: Path) -> Path:
    """`folder`, or its `saved_model` if it is a run."""
    is_run = (folder / "model.keras").exists() or (folder / "saved_model").is_dir()
    return folder / "saved_model" if is_run else folder


def list_versions(base: str | os.PathLike[str]) -> dict[int, Path]:
    """The folder of each version under `base`."""
    return {int(path.name): path for path in Path(base).glob("*") if path.name.isdecimal()}


def next_version(base: str | os.PathLike[str]) -> str:
    """The name of the folder that a server would prefer to all those under `base`."""
    return str(max(list_versions(base), default=0) + 1)


def write_defaults(version: Path, defaults: dict[str, Any]) -> None:
    """Record the options that the version was exported with. The graph does not read them."""
    write_json(version / DEFAULTS, defaults)


def read_defaults(version: Path) -> dict[str, Any]:
    """That record, if the version has one."""
    path = version / DEFAULTS
    return {"exclude": []} | json.loads(path.read_bytes()) if path.exists() else {}


def write_warmup(version: Path, requests: Iterable[PredictRequest]) -> None:
    """Store the requests that a server runs before it makes this version available."""
    (version / WARMUP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / WARMUP)) as writer:
        for request in requests:
            writer.write(PredictionLog(predict_log=PredictLog(request=request)).SerializeToString())


def read_warmup(version: Path) -> Iterator[PredictRequest]:
    """Those requests, if the version has any."""
    if (version / WARMUP).exists():
        for record in tf.data.TFRecordDataset(str(version / WARMUP)).as_numpy_iterator():
            yield PredictionLog.FromString(record).predict_log.request
