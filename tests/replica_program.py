"""Train on whatever `Hardware` this process has, and save the weights. The tests run it."""

import sys

from tfrec_cli.main import prepare_tensorflow

prepare_tensorflow()

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

from helpers import clubs_log, ring_log  # noqa: E402
from tfrec_core import Hardware  # noqa: E402
from tfrec_core.replicas import gathered  # noqa: E402
from tfrec_tail import TailNet  # noqa: E402
from tfrec_vae import DAE, VAE  # noqa: E402

SESSIONS = {"dim": 8, "units": 4, "max_length": 5, "negatives": 24, "batch_clicks": 40}
CASES = {
    "tailnet": (TailNet, ring_log(), SESSIONS | {"dropout": 0}),
    "dae": (DAE, clubs_log(), {"dim": 8, "batch_size": 16, "negatives": 12}),
}


def trained(hardware):
    """Each model's weights, laid end to end, after two epochs."""
    found = {}
    for name, (model_class, log, settings) in CASES.items():
        keras.utils.set_random_seed(0)
        model = hardware.holding(model_class.for_log(log, **settings))
        keras.utils.set_random_seed(1)
        model.fit(log, epochs=2, verbose=0)
        found[name] = np.concatenate([np.ravel(weight) for weight in model.weights])
    return found


def noise_seeds(hardware):
    """`[replicas]`: a number that is the same only where a VAE draws the same."""
    model = hardware.holding(VAE.for_log(log := clubs_log(), dim=8, links=0))
    model.fit(log, verbose=0)
    [generator] = [each for layer in model._flatten_layers() for each in layer._seed_generators]
    states = hardware.strategy.experimental_local_results(generator.state.value)
    assert all(state[1] > 0 for state in states)  # Each has drawn.
    return gathered(hardware.strategy, [state[0] for state in states]).ravel()


if __name__ == "__main__":
    if sys.argv[2:] == ["mirrored"]:
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        hardware = Hardware(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
    else:
        hardware = Hardware.find()
    with hardware.together():
        np.savez(sys.argv[1], **trained(hardware), seeds=noise_seeds(hardware))
