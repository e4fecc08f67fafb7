"""Folders that appear whole or not at all, and never in place of another."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


def free_name(path: Path) -> Path:
    """The first of `path`, `path-2`, `path-3`, ... that does not exist."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def _is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
