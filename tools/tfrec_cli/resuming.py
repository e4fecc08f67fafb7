"""The folder of a command that keeps each result as it comes, and can go on later."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tfrec_cli.display import say
from tfrec_cli.interrupts import tidy_on_termination
from tfrec_cli.job import Inputs, Job
from tfrec_cli.restarting import Restart
from tfrec_core.atomic import free_name, write_json
from tfrec_core.errors import TfrecError

LOCK = ".lock"


class Workspace:
    """A folder that one process at a time works in, always at the same job.

    Args:
        out: the folder, if the user named one.
        kind: the work, such as `comparison`.
    """

    def __init__(self, out: Path | None, default: Path, kind: str, resume: bool) -> None:
        self.path = out or (default if resume else free_name(default))
        self._record = self.path / f"{kind}-of.json"
        self._kind, self._resume = kind, resume
        self.to_resume = (
            "--resume" if out or self.path == default else f"--resume --out {self.path}"
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Enter it before slow work. A folder in which nothing came of the work is removed."""
        self._require_usable()
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout:
            raise TfrecError(f"Another process is at work in {self.path}. Wait for it.") from None
        try:
            with lock, tidy_on_termination():
                yield
        finally:
            if not self._contents() - {self._record}:
                self._record.unlink(missing_ok=True)
                (self.path / LOCK).unlink(missing_ok=True)
                if is_new:
                    with suppress(OSError):
                        self.path.rmdir()

    def require_same(self, job: Job, inputs: Inputs, more: Mapping[str, Any]) -> None:
        """Note what the results depend on; or, if that has been noted, raise unless it is so."""
        from tfrec_core.protocol import fingerprint

        facts = {
            "--task": inputs.log.task,
            "--data": fingerprint(inputs.log),
            "--test": None if inputs.test is None else fingerprint(inputs.test),
            "--min-item-clicks": job.options.get("min_item_clicks", 1),
            **more,
        }
        if not self._record.exists():
            write_json(self._record, facts)
        with readable(self._record, "Start again, with another --out."):
            noted = dict(json.loads(self._record.read_bytes()))
        for option, value in facts.items():
            if noted.get(option) != value:
                raise TfrecError(
                    f"The {self._kind} in {self.path} had another {option}, or another release. "
                    "Give the same as then, or choose another --out."
                )

    def restart(self, *more: str) -> Restart:
        """What to raise to go on in this folder, but in a fresh process."""
        return Restart("--resume", "--out", str(self.path), *more)

    def tidy(self) -> None:
        """Remove the folders that stopped processes have left. Checkpoints stay, for `--resume`."""
        for path in self.path.glob(".unfinished-*/"):
            shutil.rmtree(path)

    def _contents(self) -> set[Path]:
        return {path for path in self.path.iterdir() if path.name != LOCK}

    def _require_usable(self) -> None:
        if self._record.exists():
            if not self._resume:
                raise TfrecError(
                    f"{self.path} already holds a {self._kind}. Add --resume to go on with it, or "
                    "choose another --out."
                )
        elif self.path.is_file() or (self.path.is_dir() and self._contents()):
            raise TfrecError(
                f"{self.path} already exists, and is no {self._kind}. Choose another --out."
            )
        elif self._resume:
            say(f"{self.path} holds no {self._kind} to resume, so one starts there.")


@contextmanager
def readable(path: Path, fix: str) -> Iterator[None]:
    """Turn a failure to read `path` into a message."""
    try:
        yield
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise TfrecError(f"{path} is damaged. {fix}") from error
