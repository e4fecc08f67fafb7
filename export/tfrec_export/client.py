"""Asking TF Serving, or `tfrec serve`, over gRPC."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import grpc
import numpy as np
import pandas as pd
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfrec_core.arrays import Array
from tfrec_core.errors import TfrecError
from tfrec_core.ids import history_texts, id_texts, one_filter_each, padded_batches
from tfrec_core.requests import check_options
from tfrec_core.tables import name_sources
from tfrec_export.wire import (
    DEFAULT_NAME,
    make_example,
    predict_request,
    read_tensor,
    reply_table,
)

BYTES_PER_REQUEST = 2**24
PLACES_PER_REQUEST = 2**18
"""Long filters and long lists make a batch smaller, so that it stays within the deadline."""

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
        timeout: the deadline of each request, in seconds, or None.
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
        timeout: float | None = 10.0,
        tls: bool | str | os.PathLike[str] | grpc.ChannelCredentials = False,
        batch_size: int = 256,
    ) -> None:
        if version is not None and label is not None:
            raise TfrecError("Give a version or a label, and not both.")
        if not ((timeout is None or 0 < timeout < 1e6) and batch_size >= 1):
            raise TfrecError("Give a timeout in seconds, above 0, and a batch size of 1 or more.")
        if "://" in server and server.startswith("http"):
            raise TfrecError(f"{server} is a URL. Give HOST:PORT, with the gRPC port, often 8500.")
        self._server, self._timeout, self._batch_size = server, timeout, batch_size
        self._spec = ModelSpec(name=name, version_label=label)
        if version is not None:
            self._spec.version.value = int(version)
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

        def examples() -> Iterator[bytes]:
            # Two examples end to end are read as one, so shared options are encoded once.
            for (never, only), rows in groupby(
                range(len(lists)), lambda n: (excluded[n], allowed[n])
            ):
                options = make_example([], k, tail_boost, never, only or None, exclude_seen)
                yield from (make_example(lists[row]) + options for row in rows)

        size = min(self._batch_size, max(PLACES_PER_REQUEST // (k or 1), 1))
        return _table(self._predict("recommend", batch) for batch in _batches(examples(), size))

    def similar_items(self, items: Iterable[Any]) -> pd.DataFrame:
        """As `Recommender.similar_items`, with the export's `k` and `allow`."""
        sources = id_texts(items)
        batches = _batches(map(str.encode, sources), self._batch_size)
        table = _table(self._predict("similar_items", batch) for batch in batches)
        return name_sources(table, sources)

    def embed(self, histories: Iterable[Iterable[Any]]) -> Array:
        """As `Recommender.embed`."""
        lists = history_texts(histories)
        replies = [self._predict("embed", each) for each in padded_batches(lists, self._batch_size)]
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

    def _predict(self, signature: str, batch: Array) -> Reply:
        request = predict_request(signature, batch)
        request.model_spec.MergeFrom(self._spec)
        try:
            response = self._stub.Predict(request, self._timeout)
        except grpc.RpcError as error:
            code, cause = error.code(), (error.details() or "").strip()
            cause = re.sub(r"(?s)assertion failed: \[(.*?)\].*", r"\1", cause).rstrip(".")
            message = f"{code.name} from {self._server}: {cause}. {_ADVICE.get(code, '')}"
            raise ServerError(message.strip(), code) from None
        outputs = {name: read_tensor(tensor) for name, tensor in response.outputs.items()}
        return outputs, response.model_spec.version.value


def _open_channel(
    server: str, tls: bool | str | os.PathLike[str] | grpc.ChannelCredentials
) -> grpc.Channel:
    options = [
        ("grpc.max_receive_message_length", -1),  # Long lists pass gRPC's usual 4 MB.
        ("grpc.max_reconnect_backoff_ms", 1000),  # Else it may ignore a restart for two minutes.
    ]
    if tls is False or tls is None:
        return grpc.insecure_channel(server, options)
    if not isinstance(tls, grpc.ChannelCredentials):
        tls = grpc.ssl_channel_credentials(None if tls is True else Path(tls).read_bytes())
    return grpc.secure_channel(server, tls, options)


def _batches(rows: Iterable[bytes], size: int) -> Iterator[Array]:
    batch: list[bytes] = []
    weight = 0
    for row in rows:
        batch.append(row)
        weight += len(row)
        if len(batch) == size or weight >= BYTES_PER_REQUEST:
            yield np.array(batch, object)
            batch, weight = [], 0
    if batch:
        yield np.array(batch, object)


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
