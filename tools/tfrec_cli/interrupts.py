"""Making sure that Ctrl-C and `kill` reach the code that tidies up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tidy_on_termination() -> Iterator[None]:
    """Take `kill` as Ctrl-C, so that unfinished folders are removed.

    Python drops a Ctrl-C that lands in a destructor, of which TensorFlow runs many. It is repeated.
    """

    def repeat(lost: sys.UnraisableHookArgs) -> None:
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            hook(lost)

    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    hook, sys.unraisablehook = sys.unraisablehook, repeat
    try:
        yield
    finally:
        sys.unraisablehook = hook
        signal.signal(signal.SIGTERM, handler)
