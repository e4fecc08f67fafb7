"""The entry point: the list of commands, and what they all need first and last."""

import errno
import gc
import io
import os
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from tfrec_cli import compare, evaluate, export, fit, inspect, prepare, recommend, serve, tune
from tfrec_cli.display import printable
from tfrec_cli.restarting import Restart
from tfrec_core.errors import TfrecError

# TensorFlow reads these when it is imported. What the user has set wins.
TENSORFLOW_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "GRPC_VERBOSITY": "NONE",
    "TF_ENABLE_ONEDNN_OPTS": "0",  # It prints a notice at every start.
    "TF_CPU_ALLOCATOR_USE_BFC": "true",  # Without oneDNN, each step would fault in fresh memory.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Commands that only load a run share the card, too.
}

app = typer.Typer(
    help="Turn a log into a recommender that shows the long tail, ready for TF Serving.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    inspect.inspect,
    fit.fit,
    compare.compare,
    tune.tune,
    recommend.recommend,
    evaluate.evaluate,
    export.export,
    serve.serve,
    prepare.prepare,
):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"tfrec {metadata.version('tfrec-tail')}")
        raise typer.Exit


@app.callback()
def _own_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the release.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit."""
    prepare_tensorflow()
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="tfrec")
    except Restart as restart:
        restart.replace_process(arguments or sys.argv[1:])
    except (TfrecError, OSError) as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = f". Make room beside the output, and in {tempfile.gettempdir()}." if is_full else ""
        sys.exit(f"Error: {printable(str(error))}{fix}")


def prepare_tensorflow() -> None:
    """Make TensorFlow quiet and fast. Call it before TensorFlow or Keras is imported."""
    gc.set_threshold(100_000)  # Importing and tracing make millions of objects that last.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    for name, value in TENSORFLOW_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
