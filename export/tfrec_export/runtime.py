"""Running a SavedModel in TensorFlow's C++ runtime, as TF Serving does."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.util import deprecation

from tfrec_core.arrays import Array
from tfrec_core.ids import id_texts


class Runtime:
    """One SavedModel version. `tf.saved_model.load` would hide faults that TF Serving meets."""

    def __init__(self, version: str | os.PathLike[str]) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default(), deprecation.silence():
            self.meta_graph = tf.compat.v1.saved_model.load(
                self._session, ["serve"], os.fspath(version)
            )
        self._signatures = {
            name: (
                next(iter(signature.inputs.values())).name,
                {key: output.name for key, output in signature.outputs.items()},
            )
            for name, signature in self.meta_graph.signature_def.items()
            if signature.inputs
        }

    def predict(self, signature: str, batch: Sequence[Any] | Array) -> dict[str, Array]:
        """The outputs of `signature` for its one input."""
        input_name, outputs = self._signatures[signature]
        return dict(self._session.run(outputs, {input_name: batch}))


def make_example(
    items: Iterable[Any],
    k: int | None = None,
    tail_boost: float | None = None,
    exclude: Iterable[Any] = (),
    allow: Iterable[Any] | None = None,
    exclude_seen: bool | None = None,
) -> bytes:
    """One request for the `recommend` signature. An option left out takes the export's default."""
    example = tf.train.Example()
    feature = example.features.feature
    # The signature reads an empty allow list as none at all; a lone "" allows nothing.
    allowed = [] if allow is None else id_texts(allow) or [""]
    lists = {"items": id_texts(items), "exclude": id_texts(exclude), "allow": allowed}
    for name, ids in lists.items():
        feature[name].bytes_list.value.extend(item.encode() for item in ids)
    if k is not None:
        feature["k"].int64_list.value.append(k)
    if tail_boost is not None:
        feature["tail_boost"].float_list.value.append(tail_boost)
    if exclude_seen is not None:
        feature["exclude_seen"].int64_list.value.append(int(exclude_seen))
    return bytes(example.SerializeToString())
