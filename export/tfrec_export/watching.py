"""Keeping the newest version of a model base path loaded, as TF Serving does."""

import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from tfrec_export.runtime import Runtime
from tfrec_export.versions import list_versions, read_warmup
from tfrec_export.wire import read_tensor


class Loaded(NamedTuple):
    """A version that can answer."""

    number: int
    runtime: Runtime


class NewestVersion:
    """`loaded` changes in one step, so a request that has read it finishes on that version.

    Args:
        report: is told of each version that was loaded, or could not be.
    """

    def __init__(self, base: Path, report: Callable[[str], object]) -> None:
        self.loaded: Loaded | None = None
        self.statuses: dict[int, ModelVersionStatus] = {}
        self._base, self._report = base, report
        self._last_tried: object = None

    def refresh(self) -> None:
        """Load the highest version, unless it has been tried as it now stands."""
        try:
            number, folder = max(list_versions(self._base).items())
            stamp = number, {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
        except ValueError, OSError:  # There is none, or it is being removed.
            return
        if stamp != self._last_tried:
            self._last_tried = stamp
            self._take_up(number, folder)
            gc.collect()  # A graph is full of cycles, and rarely collected unasked.

    def _take_up(self, number: int, folder: Path) -> None:
        try:
            runtime = Runtime(folder)
            for request in read_warmup(folder):
                [batch] = request.inputs.values()
                runtime.predict(request.model_spec.signature_name, read_tensor(batch))
        except Exception as error:  # Whatever is wrong with it, the old version goes on serving.
            failure = {"error_code": "UNKNOWN", "error_message": str(error)}
            if self.loaded is None or self.loaded.number != number:
                self._set_status(number, state="END", status=failure)
            self._tell(f"Version {number} cannot be loaded: {str(error)[:300]}")
            return
        old, self.loaded = self.loaded, Loaded(number, runtime)
        if old is not None:
            self._set_status(old.number, state="END", status={})
        self._set_status(number, state="AVAILABLE", status={})
        self._tell(f"Loaded version {number}.")

    def _tell(self, news: str) -> None:
        with suppress(OSError, SystemExit):  # A closed output must not end the watch.
            self._report(news)

    def _set_status(self, number: int, **fields: object) -> None:
        self.statuses = self.statuses | {number: ModelVersionStatus(version=number, **fields)}
