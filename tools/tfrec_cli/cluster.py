"""What a command does differently as one worker of a cluster."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from tfrec_cli.display import say
from tfrec_core.errors import TfrecError


def together() -> AbstractContextManager[None]:
    """A block that every worker enters and leaves. Alone, it does not even load TensorFlow."""
    if "TF_CONFIG" not in os.environ:
        return nullcontext()
    from tfrec_core.hardware import Hardware

    return Hardware.find().together()


def is_assistant() -> bool:
    """Whether this worker only shares the training, while the chief writes every file."""
    if "TF_CONFIG" not in os.environ:
        return False
    from tfrec_core.hardware import Hardware

    return not Hardware.find().is_chief


@contextmanager
def assisting() -> Iterator[None]:
    """`together`, for such a worker."""
    with together():
        yield
    say("This worker is done. The chief has the run.")


def require_alone(command: str) -> None:
    if "TF_CONFIG" in os.environ:
        raise TfrecError(f"`tfrec {command}` runs on one machine. Unset TF_CONFIG.")
