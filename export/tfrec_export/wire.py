"""Requests and replies, as TF Serving's protocol buffers hold them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import id_texts
from tfrec_core.tables import list_table

DEFAULT_NAME = "tfrec"
"""The model's name on a server, unless it is given another."""

# TF Serving replies in these fields, and its clients read them. tf.make_tensor_proto fills another.
_FIELDS = {
    types_pb2.DT_STRING: (np.dtype(object), "string_val"),
    types_pb2.DT_FLOAT: (np.dtype(np.float32), "float_val"),
    types_pb2.DT_INT32: (np.dtype(np.int32), "int_val"),
    types_pb2.DT_BOOL: (np.dtype(bool), "bool_val"),
}
_TYPES = {dtype: (number, field) for number, (dtype, field) in _FIELDS.items()}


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
        if ids:
            feature[name].bytes_list.value.extend(map(str.encode, ids))
    if k is not None:
        feature["k"].int64_list.value.append(max(min(k, 2**62), -(2**62)))
    if tail_boost is not None:
        feature["tail_boost"].float_list.value.append(tail_boost)
    if exclude_seen is not None:
        feature["exclude_seen"].int64_list.value.append(int(exclude_seen))
    return bytes(example.SerializeToString())


def predict_request(signature: str, batch: Array) -> PredictRequest:
    """A call of `signature` on an array of bytes. It does not yet name a model."""
    request = PredictRequest()
    request.model_spec.signature_name = signature
    write_tensor(request.inputs["examples" if signature == "recommend" else "items"], batch)
    return request


def write_tensor(tensor: TensorProto, array: Array) -> None:
    """Fill an empty `tensor`."""
    tensor.dtype, field = _TYPES[array.dtype]
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    getattr(tensor, field).extend(array.ravel().tolist())


def read_tensor(tensor: TensorProto) -> Array:
    """As `tf.make_ndarray`, but quicker, and a shape must have its values: it may be huge."""
    if tensor.tensor_content and tensor.dtype != types_pb2.DT_STRING:
        return np.asarray(tf.make_ndarray(tensor))
    dtype, field = _FIELDS[tensor.dtype]
    shape, values = [dim.size for dim in tensor.tensor_shape.dim], getattr(tensor, field)[:]
    if math.prod(shape) != len(values) or min(shape, default=0) < 0 or len(shape) > 2:
        raise TfrecError(
            f"The {len(values)} values of {field} are not a batch of shape {shape[:9]}."
        )
    return np.array(values, dtype).reshape(shape)


def reply_table(reply: Mapping[str, Array], first_history: int = 0) -> pd.DataFrame:
    """The lists of a reply, as `Recommender.recommend` gives them."""
    is_shown = reply["items"] != b""
    ids = np.array([item.decode() for item in reply["items"][is_shown]], object)
    columns = {"item_id": ids, "score": reply["scores"][is_shown]}
    if "is_tail" in reply:
        columns["is_tail"] = reply["is_tail"][is_shown]
    return list_table(is_shown.sum(axis=1), columns, first_history)
