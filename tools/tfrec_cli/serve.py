"""`tfrec serve`."""

import gc
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli.display import command_line, say
from tfrec_core.errors import TfrecError


def serve(
    run: Annotated[
        Path,
        typer.Argument(
            metavar="RUN", help="A folder that `tfrec fit` wrote, or a model base path."
        ),
    ],
    name: Annotated[str, typer.Option(help="The model's name in requests.")] = "tfrec",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8500,
    host: Annotated[
        str, typer.Option(help="The address to listen on. 0.0.0.0 is open to the network.")
    ] = "127.0.0.1",
    development: Annotated[
        bool,
        typer.Option(
            "--development", help="Do without tensorflow_model_server, even if it is here."
        ),
    ] = False,
) -> None:
    """Serve a run's newest version over gRPC, with TF Serving if it is on the PATH."""
    from tfrec_export.binary import run_model_server
    from tfrec_export.server import development_server
    from tfrec_export.versions import base_path, list_versions

    base = base_path(run)
    if (base / "saved_model.pb").exists():
        raise TfrecError(f"{run} is one version. Give the folder above it; its newest is served.")
    if not list_versions(base):
        raise TfrecError(
            f"{run} has no SavedModel versions. Give the folder that `tfrec fit` wrote, or the "
            "--out of `tfrec export`."
        )
    if not (name and host):
        raise TfrecError("--name and --host cannot be empty. Leave them out for the defaults.")
    in_brackets = f"[{host}]" if ":" in host else host

    def announce(server: str, bound_port: int) -> None:
        address = f"{in_brackets}:{bound_port}"
        say(f"Serving {name} at {address}, with {server}. Ctrl-C stops it. Try:")
        say("  " + command_line("recommend", "--server", address, "--name", name, "ITEM"))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    program = None if development else shutil.which("tensorflow_model_server")
    with suppress(KeyboardInterrupt):
        if program:
            run_model_server(program, base, name, host, port, lambda at: announce("TF Serving", at))
        else:
            gc.freeze()  # Else each new version pauses the replies, to sweep TensorFlow's modules.
            with development_server(base, name, f"{in_brackets}:{port}", say) as bound_port:
                announce("the development server", bound_port)
                threading.Event().wait()
