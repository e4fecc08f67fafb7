"""Going on in a fresh process, since XLA keeps about 80 MB of each training that it compiles."""

import os
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from tfrec_cli.display import say

MAX_COMPILATIONS = 15
MIN_SECONDS = 120
"""A restart takes seconds, so quick models are not worth one."""
_LAUNCH = "import sys; del sys.argv[0]; from tfrec_cli.main import main; main()"


class Restart(BaseException):
    """Asks `main` to run the same command again, with these `args` added."""

    def replace_process(self, arguments: Sequence[str]) -> NoReturn:
        """The process id stays, so Ctrl-C, `kill` and the exit status work as before."""
        say("Going on in a fresh process, to free memory.")
        sys.stdout.flush()
        words = [sys.executable, "-P", "-c", _LAUNCH, sys.argv[0], *arguments, *self.args]
        os.execv(sys.executable, words)


def is_due(start: float, compilations: int) -> bool:
    """Whether to restart a command that began at this `time.monotonic`."""
    return compilations >= MAX_COMPILATIONS and time.monotonic() - start >= MIN_SECONDS
