"""What the benchmarks share: RecBole's environment, and timing a program or a call."""

import json
import os
import subprocess
import sys
import time
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfrec_core.sessions import Sessions

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / ".venv-recbole"
# These keep glibc from handing memory back to the kernel after each step, which slows PyTorch.
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
PEER_LENGTH = 20
Figures = dict[str, Any]


def recbole_python(environment: Path) -> Path:
    """The Python of RecBole's environment, which is made or completed as needed."""
    python = environment / "bin/python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    install = [str(python), "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "-r", str(HERE / "recbole-requirements.txt")], check=True)
    # RecBole's own requirements bring in Ray, which it needs only for tuning.
    subprocess.run([*install, "--no-deps", "recbole==1.2.1", "thop"], check=True)
    return python


def measured_peer(python: Path, script: str, folder: Path, *arguments: object) -> Figures:
    """Run one of RecBole's scripts on `folder`, and return what it used and what it reported."""
    command = [python, "-W", "ignore", HERE / script, folder, *map(str, arguments)]
    usage = measured(command, cwd=folder, env=os.environ | TUNED_ALLOCATOR)
    return usage | dict(json.loads((folder / "peer.json").read_text()))


def measured_fit(*arguments: object) -> Figures:
    """Run `tfrec fit`, and return what it used."""
    return measured([sys.executable, HERE.parent / "tools/fit.py", *map(str, arguments)])


def prefixes(sessions: Sessions) -> Iterator[tuple[list[str], str]]:
    """Each history, with the item that came next."""
    for clicks in np.split(sessions.ids[sessions.codes], sessions.starts[1:]):
        for length in range(1, len(clicks)):
            yield clicks[:length].tolist(), clicks[length]


def write_peer_sessions(train: Sessions, test: Sessions, folder: Path) -> None:
    """Write RecBole's input, with items numbered so that any id is safe in it."""
    numbers: dict[str, int] = {}
    (folder / "log").mkdir()
    for name, sessions in (("train", train), ("test", test)):
        with (folder / f"log/log.{name}.inter").open("w") as file:
            print("session_id:token\titem_id_list:token_seq\titem_id:token", file=file)
            for row, (history, target) in enumerate(prefixes(sessions)):
                *past, following = (
                    str(numbers.setdefault(item, len(numbers)))
                    for item in [*history[-PEER_LENGTH:], target]
                )
                print(row, " ".join(past), following, sep="\t", file=file)


def measured(command: list[Any], **options: Any) -> Figures:
    """Run a program, and return its wall time and peak memory (Linux reports kilobytes)."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, **options).pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
