"""The logs of `tfrec fit --tensorboard`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tfrec_cli.display import say

if TYPE_CHECKING:
    import keras

FOLDER = "tensorboard"


def watch(logs: Path) -> keras.callbacks.Callback:
    """A callback that logs each epoch. The run's folder is hidden for now, so this says where."""
    import keras

    logs.mkdir(parents=True)
    say("To watch the training:")
    say("  " + command_for(logs))
    return keras.callbacks.TensorBoard(str(logs), write_graph=False)


def record(logs: Path, validation: Mapping[str, float]) -> None:
    """Add the final validation figures, which are all that a model without epochs has."""
    import tensorflow as tf

    writer = tf.summary.create_file_writer(str(logs / "validation"))
    with writer.as_default(step=0):
        for name, value in validation.items():
            tf.summary.scalar(f"final_{name}", value)
    writer.close()


def say_where(run: Path) -> None:
    """Say how to see the logs of a finished run."""
    say("See its training:")
    say("  " + command_for(run / FOLDER))


def command_for(logs: Path) -> str:
    """The command that shows these logs."""
    return shlex.join(["tensorboard", "--logdir", str(logs)])
