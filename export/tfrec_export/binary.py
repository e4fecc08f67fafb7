"""Running `tensorflow_model_server` on one address.

It can listen only on every interface, or on a UNIX socket. So it gets a socket, and a relay carries
each connection there.
"""

import asyncio
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from tfrec_core.errors import TfrecError

EVERY_INTERFACE = "0.0.0.0"


def run_model_server(
    program: str, base: Path, name: str, host: str, port: int, announce: Callable[[int], object]
) -> None:
    """Serve until interrupted. `announce` is given the port once the model has loaded."""
    with tempfile.TemporaryDirectory() as scratch:
        socket = Path(scratch, "grpc")
        is_direct = host == EVERY_INTERFACE and port != 0
        command = [
            program,
            f"--model_name={name}",
            f"--model_base_path={base.resolve()}",
            f"--port={port if is_direct else 0}",
            f"--grpc_socket_path={socket}",
            "--grpc_channel_arguments=grpc.so_reuseport=0",  # Else two servers could share a port.
        ]
        with subprocess.Popen(command) as process:
            try:
                _wait_for(socket, process)
                if is_direct:
                    announce(port)
                    process.wait()
                else:
                    asyncio.run(_relay(host, port, socket, process, announce))
            finally:
                process.terminate()
    if process.returncode:
        raise TfrecError(
            f"{program} stopped with status {process.returncode}; its log is above. "
            "--development does without it."
        )


def _wait_for(socket: Path, process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None and not socket.exists():
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)


async def _relay(
    host: str,
    port: int,
    socket: Path,
    process: subprocess.Popen[bytes],
    announce: Callable[[int], object],
) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            replies, requests = await asyncio.open_unix_connection(socket)
            await asyncio.gather(_copy(reader, requests), _copy(replies, writer))

    with closing(await asyncio.start_server(connect, host, port)) as server:
        if process.poll() is None:
            announce(server.sockets[0].getsockname()[1])
        while process.poll() is None:
            await asyncio.sleep(0.2)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
