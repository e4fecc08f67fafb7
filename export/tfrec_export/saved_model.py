"""Writing a model as the next SavedModel version."""

import errno
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrec_core.arrays import Array, Tensor
from tfrec_core.atomic import new_folder
from tfrec_core.errors import TfrecError
from tfrec_core.hardware import Hardware
from tfrec_core.recommender import Recommender
from tfrec_export.defaults import Defaults
from tfrec_export.rehearsal import rehearse
from tfrec_export.signatures import Reply, Signatures
from tfrec_export.versions import next_version, write_defaults

MAX_CONSTANT_SIZE = 2**15
"""Weights up to this size go in the graph itself, where a request reads them for nothing."""


def export_saved_model(
    model: Recommender,
    base: str | os.PathLike[str],
    *,
    k: int = 20,
    tail_boost: float | None = None,
    exclude_seen: bool | None = None,
    allow: Iterable[Any] | None = None,
    exclude: Iterable[Any] = (),
) -> Path:
    """Write the next version under `base`, TF Serving's model base path, and return its folder.

    The version appears only once it has answered as `model` does.

    Args:
        k, tail_boost, exclude_seen, allow: as in `Recommender.recommend`. They apply wherever a
            request does not give its own.
        exclude: ids that only a request's own `allow` can show.
    """
    model = Hardware().holding(model)  # in float32, and for one device
    defaults = Defaults.checked(model, k, tail_boost, exclude_seen, allow, exclude)
    if not all(np.isfinite(weight.numpy()).all() for weight in model.weights):
        raise TfrecError("The model has weights that are not finite. Train it at a lower rate.")
    version = Path(base, next_version(base))
    with new_folder(version) as folder:
        try:
            _write(model, defaults, folder)
            write_defaults(folder, vars(defaults))
            rehearse(model, defaults, folder)
        except tf.errors.ResourceExhaustedError as error:  # how TensorFlow says that a disk is full
            raise OSError(errno.ENOSPC, error.message) from error
    return version


def _write(model: Recommender, defaults: Defaults, folder: Path) -> None:
    # tf.saved_model.save would write a Keras 3 model that loads in Python but not in C++.
    archive = keras.export.ExportArchive()
    archive.track(model.lookup.table)
    small = [(w, w.numpy()) for w in model.weights if math.prod(w.shape) <= MAX_CONSTANT_SIZE]
    for signature, spec in Signatures(model, defaults).endpoints():
        archive.add_endpoint(signature.__name__, _with_constants(signature, small), [spec])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(str(folder), options, verbose=False)


def _with_constants(
    signature: Callable[[Tensor], Reply], values: list[tuple[keras.Variable, Array]]
) -> Callable[[Tensor], Reply]:
    def traced(batch: Tensor) -> Reply:
        with keras.StatelessScope(values):
            return signature(batch)

    return traced
