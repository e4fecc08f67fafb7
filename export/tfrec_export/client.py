"""Asking TF Serving, or `tfrec serve`, over gRPC."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import grpc
import numpy as np
import pandas as pd
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import history_texts, id_texts, one_filter_each, padded
from tfrec_core.requests import check_options
from tfrec_core.tables import name_sources
from tfrec_export.wire import (
    DEFAULT_NAME,
    make_example,
    predict_request,
    read_tensor,
    reply_table,
)

MAX_REQUEST_BYTES = 2**24
"""A batch is sent early at this size, which long filters can reach."""

_ADVICE = {
    grpc.StatusCode.UNAVAILABLE: "Check the address and the TLS option, and that it is up.",
    grpc.StatusCode.DEADLINE_EXCEEDED: "Raise the timeout, or lower the batch size.",
    grpc.StatusCode.NOT_FOUND: "Give the name and the version that the server has.",
    grpc.StatusCode.FAILED_PRECONDITION: "Only neural models have vectors. If this is one, run "
    "tfrec export again.",
}
Reply = tuple[dict[str, Array], int]
"""A call's outputs, and the version that gave them."""


class ServerError(TfrecError):
    """A call that failed. `code` is its `grpc.StatusCode`."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


class Client:
    """A connection to one served model. Keep it for many calls; threads may share it.

    Args:
        server: `HOST:PORT`.
        name: the model's name on that server.
        version, label: which version answers. By default, the newest.
        timeout: the deadline of each request, in seconds.
        tls: `True` to trust the usual authorities, the path of your own authority's PEM file, or
            `grpc.ssl_channel_credentials(...)` to show a certificate too.
        batch_size: the most histories in one request. A call may have any number.
    """

    def __init__(
        self,
        server: str = "localhost:8500",
        name: str = DEFAULT_NAME,
        *,
        version: int | None = None,
        label: str | None = None,
        timeout: float = 10.0,
        tls: bool | str | os.PathLike[str] | grpc.ChannelCredentials = False,
        batch_size: int = 256,
    ) -> None:
        if version is not None and label is not None:
            raise TfrecError("Give a version or a label, and not both.")
        if not (0 < timeout < 1e6 and batch_size >= 1):
            raise TfrecError("Give a timeout in seconds, above 0, and a batch size of 1 or more.")
        if "://" in server and server.startswith("http"):
            raise TfrecError(f"{server} is a URL. Give HOST:PORT, with the gRPC port, often 8500.")
        self._server, self._timeout, self._batch_size = server, timeout, batch_size
        self._spec = ModelSpec(name=name, version_label=label)
        if version is not None:
            self._spec.version.value = version
        self._channel = _open_channel(server, tls)
        self._stub = PredictionServiceStub(self._channel)

    def recommend(
        self,
        histories: Iterable[Iterable[Any]],
        k: int | None = None,
        tail_boost: float | None = None,
        exclude: Iterable[Any] | None = None,
        allow: Iterable[Any] | None = None,
        exclude_seen: bool | None = None,
    ) -> pd.DataFrame:
        """As `Recommender.recommend`. An option left out takes the export's default.

        The table's `attrs` hold the `versions` that answered, and the number of `unknown` ids.
        """
        check_options(1 if k is None else k, tail_boost or 0)
        lists = history_texts(histories)
        excluded = one_filter_each("exclude", exclude, len(lists))
        allowed = one_filter_each("allow", allow, len(lists))
        examples = (
            make_example(items, k, tail_boost, never, only or None, exclude_seen)
            for items, never, only in zip(lists, excluded, allowed, strict=True)
        )
        return _table(self._predict("recommend", batch) for batch in self._batches(examples))

    def similar_items(self, items: Iterable[Any]) -> pd.DataFrame:
        """As `Recommender.similar_items`, with the export's `k` and `allow`."""
        sources = id_texts(items)
        batches = self._batches(source.encode() for source in sources)
        table = _table(self._predict("similar_items", batch) for batch in batches)
        return name_sources(table, sources)

    def embed(self, histories: Iterable[Iterable[Any]]) -> Array:
        """As `Recommender.embed`."""
        lists, size = history_texts(histories), self._batch_size
        batches = (lists[start : start + size] for start in range(0, max(len(lists), 1), size))
        replies = [self._predict("embed", padded(batch or [[]])) for batch in batches]
        if len({version for _, version in replies}) > 1:
            raise ServerError(
                "The server took up a new version during this call, and two versions' vectors do "
                "not mix. Call again.",
                grpc.StatusCode.ABORTED,
            )
        return np.concatenate([outputs["vectors"] for outputs, _ in replies])[: len(lists)]

    def close(self) -> None:
        """Hang up."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _batches(self, rows: Iterable[bytes]) -> Iterator[Array]:
        batch: list[bytes] = []
        size = 0
        for row in rows:
            batch.append(row)
            size += len(row)
            if len(batch) == self._batch_size or size >= MAX_REQUEST_BYTES:
                yield np.array(batch, object)
                batch, size = [], 0
        if batch:
            yield np.array(batch, object)

    def _predict(self, signature: str, batch: Array) -> Reply:
        request = predict_request(signature, batch)
        request.model_spec.MergeFrom(self._spec)
        try:
            response = self._stub.Predict(request, self._timeout)
        except grpc.RpcError as error:
            code, cause = error.code(), (error.details() or "").strip().rstrip(".")
            message = f"{code.name} from {self._server}: {cause}. {_ADVICE.get(code, '')}"
            raise ServerError(message.strip(), code) from None
        outputs = {name: read_tensor(tensor) for name, tensor in response.outputs.items()}
        return outputs, response.model_spec.version.value


def _open_channel(
    server: str, tls: bool | str | os.PathLike[str] | grpc.ChannelCredentials
) -> grpc.Channel:
    options = [("grpc.max_receive_message_length", -1)]  # Long lists pass gRPC's usual 4 MB.
    if tls is False:
        return grpc.insecure_channel(server, options)
    if not isinstance(tls, grpc.ChannelCredentials):
        tls = grpc.ssl_channel_credentials(None if tls is True else Path(tls).read_bytes())
    return grpc.secure_channel(server, tls, options)


def _table(replies: Iterable[Reply]) -> pd.DataFrame:
    """One table from the replies to consecutive batches."""
    tables, rows, unknown, versions = [], 0, 0, set()
    for outputs, version in replies:
        tables.append(reply_table(outputs, first_history=rows))
        rows += len(outputs["items"])
        unknown += int(outputs["unknown"].sum())
        versions.add(version)
    table = tables[0] if len(tables) == 1 else pd.concat(tables or [_NO_LISTS], ignore_index=True)
    table.attrs = {"versions": sorted(versions), "unknown": unknown}
    return table


_NO_LISTS = reply_table(
    {
        name: np.empty((0, 0), kind)
        for name, kind in {"items": object, "scores": np.float32, "is_tail": bool}.items()
    }
)
