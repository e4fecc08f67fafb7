"""A stand-in for TF Serving, for development. Its errors have TF Serving's codes."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import tensorflow as tf
from grpc import ServicerContext, StatusCode
from tensorflow.core.framework.types_pb2 import DT_STRING
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tfrec_core.errors import TfrecError
from tfrec_export.watching import Loaded, NewestVersion
from tfrec_export.wire import read_tensor, write_tensor

THREADS = 4
POLL_SECONDS = 1.0
_NODE_NAMES = re.compile(r"\s*(\[\[)?\{\{.*?\}\}(\]\])?\s*")
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # Else a second server on the port would share its requests.
    ("grpc.max_receive_message_length", 2**28),
]


@contextmanager
def development_server(
    base: Path,
    name: str,
    address: str,
    report: Callable[[str], object] = print,
    credentials: grpc.ServerCredentials | None = None,
) -> Iterator[int]:
    """Serve the newest version under `base` until the block ends. It yields the port."""
    newest, stopped = NewestVersion(base, report), threading.Event()
    server = grpc.server(ThreadPoolExecutor(THREADS), options=_OPTIONS)
    services = _Services(name, newest)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)

    def watch() -> None:
        while not stopped.wait(POLL_SECONDS):
            newest.refresh()

    newest.refresh()
    if newest.loaded is None:
        raise TfrecError(f"{base} has no newest version that loads. Make one with tfrec export.")
    try:
        port = server.add_secure_port(address, credentials or grpc.insecure_server_credentials())
    except RuntimeError as error:
        raise TfrecError(f"{address} is in use, or is not this machine's. Try another.") from error
    server.start()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield port
    finally:
        stopped.set()
        server.stop(grace=5).wait()
        watcher.join()


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """The calls that are not written here answer `UNIMPLEMENTED`."""

    def __init__(self, name: str, newest: NewestVersion) -> None:
        self._name, self._newest = name, newest

    def Predict(self, request: PredictRequest, context: ServicerContext) -> PredictResponse:
        response = PredictResponse()
        runtime = self._find(request.model_spec, response.model_spec, context).runtime
        name = request.model_spec.signature_name or "serving_default"
        response.model_spec.signature_name = name
        if name not in runtime.signatures:
            context.abort(StatusCode.FAILED_PRECONDITION, f"The model has no signature {name!r}.")
        [input_name] = runtime.signatures[name].inputs
        if {key: tensor.dtype for key, tensor in request.inputs.items()} != {input_name: DT_STRING}:
            message = f"{name} takes one input, {input_name!r}, of type DT_STRING."
            context.abort(StatusCode.INVALID_ARGUMENT, message)
        try:
            outputs = runtime.predict(name, read_tensor(request.inputs[input_name]))
        except TfrecError as error:
            context.abort(StatusCode.INVALID_ARGUMENT, str(error))
        except tf.errors.OpError as error:
            code = next(code for code in StatusCode if code.value[0] == error.error_code)
            context.abort(code, _NODE_NAMES.sub("", error.message)[:1000])
        for key in request.output_filter or outputs:
            if key not in outputs or key in response.outputs:
                context.abort(StatusCode.INVALID_ARGUMENT, f"Filter once each by {list(outputs)}.")
            write_tensor(response.outputs[key], outputs[key])
        return response

    def GetModelMetadata(
        self, request: GetModelMetadataRequest, context: ServicerContext
    ) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            context.abort(StatusCode.INVALID_ARGUMENT, 'metadata_field must be "signature_def".')
        response = GetModelMetadataResponse()
        runtime = self._find(request.model_spec, response.model_spec, context).runtime
        signatures = SignatureDefMap(signature_def=runtime.meta_graph.signature_def)
        response.metadata["signature_def"].Pack(signatures)
        return response

    def GetModelStatus(
        self, request: GetModelStatusRequest, context: ServicerContext
    ) -> GetModelStatusResponse:
        if not request.HasField("model_spec"):
            context.abort(StatusCode.INVALID_ARGUMENT, "The request has no model_spec.")
        spec = request.model_spec
        statuses = [
            status
            for number, status in sorted(self._newest.statuses.items(), reverse=True)
            if spec.name == self._name and _asks_for(spec, number)
        ]
        if not statuses:
            context.abort(
                StatusCode.NOT_FOUND, f"This server has no such version of {spec.name!r}."
            )
        return GetModelStatusResponse(model_version_status=statuses)

    def _find(self, spec: ModelSpec, answer: ModelSpec, context: ServicerContext) -> Loaded:
        """The version that `spec` asks for, which is also written into `answer`."""
        loaded = self._newest.loaded
        assert loaded is not None
        if not spec.name:
            context.abort(StatusCode.INVALID_ARGUMENT, "The request's model_spec has no name.")
        if spec.HasField("version_label"):
            message = f"The label {spec.version_label!r} is unknown. Labels need TF Serving."
            context.abort(StatusCode.INVALID_ARGUMENT, message)
        if spec.name != self._name:
            context.abort(StatusCode.NOT_FOUND, f"This server's model is named {self._name!r}.")
        if not _asks_for(spec, loaded.number):
            message = f"This server has only version {loaded.number} of {self._name!r}."
            context.abort(StatusCode.NOT_FOUND, message)
        answer.name, answer.version.value = self._name, loaded.number
        return loaded


def _asks_for(spec: ModelSpec, number: int) -> bool:
    return not spec.HasField("version") or bool(spec.version.value == number)
