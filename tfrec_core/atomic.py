"""Files, folders and changes to folders that happen whole or not at all."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tfrec_core.errors import TfrecError


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, and rename it to `target` if the block succeeds.

    Enter it before slow work: a `target` that is taken, or cannot be written, fails at once.
    """
    target = target.resolve()
    if _is_taken(target) or target == Path.cwd():
        raise TfrecError(f"{target} already exists. Choose another --out, or remove it first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
        folder = Path(scratch, "new")  # A temporary directory itself is closed to other users.
        folder.mkdir()
        yield folder
        try:
            folder.rename(target)
        except OSError as error:
            spare = folder.rename(free_name(target))
            raise TfrecError(
                f"{target} could not be made ({error.strerror}), so the result is in {spare}."
            ) from error


@contextmanager
def new_file(target: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write, and rename it to `target` if the block succeeds."""
    if target.is_dir() or (target.exists() and not replace):
        raise TfrecError(f"{target} already exists. Choose another --out, or remove it first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
        yield Path(scratch, target.name)
        Path(scratch, target.name).replace(target)


@contextmanager
def changed_folder(target: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, and move what it holds into `target` if the block succeeds.

    One rename commits the change. If the process dies while the files are being moved after that,
    the next change first moves the rest.
    """
    unfinished, finished = target / ".unfinished", target / ".finished"
    try:
        lock = FileLock(target / ".lock").acquire(blocking=False)
    except Timeout:
        raise TfrecError(f"Another process is retraining {target}. Wait for it to end.") from None
    with lock:
        if finished.exists():
            _move_into(finished, target)
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        try:
            yield unfinished
            _move_into(unfinished.rename(finished), target)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
            if finished.exists():  # Ctrl-C came too late.
                _move_into(finished, target)


def finish_change(target: Path) -> None:
    """Complete a `changed_folder` that was killed after its commit, if there is one."""
    if (target / ".finished").exists():
        with changed_folder(target):
            pass


def write_json(path: Path, value: object) -> None:
    """Replace the file, whole or not at all."""
    with new_file(path, replace=True) as unfinished:
        unfinished.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def free_name(path: Path) -> Path:
    """The first of `path`, `path-2`, `path-3`, ... that does not exist."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def _is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _move_into(folder: Path, target: Path) -> None:
    for path in sorted(folder.iterdir()):
        if (target / path.name).is_dir():
            _move_into(path, target / path.name)
        else:
            path.replace(target / path.name)
    folder.rmdir()
