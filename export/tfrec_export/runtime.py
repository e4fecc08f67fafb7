"""Running a SavedModel in TensorFlow's C++ runtime, as TF Serving does."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.python.util import deprecation

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_export.versions import list_versions

_ON_THE_CALLERS_THREAD = -1
"""Handing a request's many small ops to a pool costs more than it saves."""


class Runtime:
    """One SavedModel version. `tf.saved_model.load` would hide faults that TF Serving meets."""

    def __init__(self, version: str | os.PathLike[str]) -> None:
        if versions := list_versions(version):
            raise TfrecError(f"{version} holds versions. Give one: {versions[max(versions)]}")
        config = tf.compat.v1.ConfigProto(
            device_count={"GPU": 0}, inter_op_parallelism_threads=_ON_THE_CALLERS_THREAD
        )
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default(), deprecation.silence():
            self.meta_graph = tf.compat.v1.saved_model.load(
                self._session, ["serve"], os.fspath(version)
            )
        self.signatures = {
            name: signature
            for name, signature in self.meta_graph.signature_def.items()
            if signature.inputs
        }
        self._calls: dict[str, Callable[[Array], dict[str, Array]]] = {}

    def predict(self, signature: str, batch: Sequence[Any] | Array) -> dict[str, Array]:
        """The outputs of `signature` for its one input, which is text or bytes."""
        if signature not in self._calls:
            self._calls[signature] = self._prepare(signature)
        return self._calls[signature](np.asarray(batch, object))

    def _prepare(self, name: str) -> Callable[[Array], dict[str, Array]]:
        if name not in self.signatures:
            raise TfrecError(f"This model has no {name!r}. It has: {', '.join(self.signatures)}.")
        [(input_name, source)] = self.signatures[name].inputs.items()
        rank = len(source.tensor_shape.dim)
        outputs = {key: output.name for key, output in self.signatures[name].outputs.items()}
        # Session.run would spend a quarter of a request's time on reading its arguments.
        run = self._session._make_callable_from_options(
            CallableOptions(feed=[source.name], fetch=outputs.values())
        )

        def call(batch: Array) -> dict[str, Array]:
            if batch.ndim != rank:
                shape = '[batch, length], padded with ""' if rank == 2 else "[batch]"
                raise TfrecError(f"{input_name} must be {shape}, and not {list(batch.shape)}.")
            try:
                return dict(zip(outputs, run(batch), strict=True))
            except UnicodeDecodeError as error:  # TensorFlow's message quoted a malformed example.
                message = error.object.decode(errors="backslashreplace")
                raise tf.errors.InvalidArgumentError(None, None, message) from None

        return call
