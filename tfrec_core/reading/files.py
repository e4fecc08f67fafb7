"""From a path to its files, and from a file to its text."""

import codecs
import glob
import gzip
import itertools
import json
import re
import shutil
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from tfrec_core.errors import TfrecError

MAX_LINE = 2**24
"""In bytes. A line of JSON may hold a whole session."""
LONG_LINE = f"A line is longer than {MAX_LINE // 2**20} MB, which is the limit. Check the export."
EMPTY = "It is empty. Check the export."
NOT_UNICODE = (
    "It is not UTF-8 text. Save it as that, or name its encoding, such as --encoding cp1252."
)


def list_files(path: Path) -> list[Path]:
    """The file itself, or those of a folder or a glob, with `day-9` before `day-10`."""
    path = path.expanduser().absolute()
    if path.is_file():
        return [path]
    pattern = str(Path(glob.escape(str(path)), "**")) if path.is_dir() else str(path)
    found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207  (It skips hidden ones.)
    # Spark leaves _SUCCESS, _temporary and empty parts, and Excel leaves ~$ locks.
    depth = len(path.parts) if path.is_dir() else -1
    files = [
        file
        for file in found
        if file.is_file()
        and file.stat().st_size
        and not any(name.startswith(("_", "~")) for name in file.parts[depth:])
    ]
    if not files:
        problem = "This folder has no files" if path.is_dir() else "There is no such file"
        raise TfrecError(f"{problem}. Give a file, a folder, or a glob in quotes: 'logs/*.csv'.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def kind_of(path: Path) -> str:
    """The suffix that gives a file's format, which comes before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def compression_of(path: Path) -> Literal["gzip", "none"]:
    return "gzip" if path.suffix.lower() == ".gz" else "none"


def encoding_of(path: Path, otherwise: str | None = None) -> str:
    """Unicode, as a byte-order mark says or as UTF-8. `otherwise` is for a file that is neither."""
    with _open(path, "rb") as file:
        encoding = json.detect_encoding(file.read(4))
        if otherwise and encoding == "utf-8":
            file.seek(0)
            try:
                deque(codecs.iterdecode(iter(partial(file.read, 2**20), b""), encoding), maxlen=0)
            except UnicodeError:
                return otherwise
    return encoding


def lines_of(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Each line, whichever way it ends."""
    try:
        with _open(path, "rt", encoding=encoding, errors=errors) as file:
            for line in iter(partial(file.readline, MAX_LINE), ""):
                if len(line) >= MAX_LINE:
                    raise TfrecError(LONG_LINE)
                yield line
    except UnicodeError as error:
        raise TfrecError(
            f"It is not {encoding.upper()} text. Save it as UTF-8, or name its --encoding."
        ) from error


def unzipped(path: Path, copy: Path) -> Path:
    """The file, or its contents if it is gzip: those can be checked, and read in parallel."""
    if compression_of(path) == "gzip":
        with gzip.open(path) as packed, copy.open("wb") as file:
            shutil.copyfileobj(packed, file)
        path = copy
    with path.open("rb") as file:  # DuckDB drops a very long last line without a word.
        file.seek(max(path.stat().st_size - MAX_LINE, 0))
        if file.tell() and not re.search(rb"[\r\n]", file.read().rstrip()):
            raise TfrecError(LONG_LINE)
    return path


def tidy_copy(path: Path, encoding: str, title_lines: int, copy: Path) -> Path:
    """The same lines as DuckDB needs them: UTF-8, one kind of line end, and none of only spaces."""
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"  # for unused columns
    with copy.open("w", encoding="utf-8", errors=errors, newline="\n") as file:
        lines = itertools.islice(lines_of(path, encoding, errors), title_lines, None)
        file.write("title\n" * title_lines)  # The lines keep their numbers, but lose any quotes.
        file.writelines("\n" if line.isspace() else line for line in lines)
    return copy


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if compression_of(path) == "gzip" else open
    file: IO[Any] = opener(path, mode, **options)
    return file
