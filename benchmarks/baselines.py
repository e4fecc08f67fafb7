"""Time an epoch of each neural baseline against RecBole's same model, in the same run.

    python benchmarks/baselines.py LOG

RecBole is installed into its own environment on the first run. Leave the machine idle meanwhile.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

from harness import ENVIRONMENT, measured_peer, recbole_python, write_peer_sessions
from tfrec_cli.main import prepare_tensorflow
from tfrec_cli.models import MODELS
from tfrec_core.sessions import Sessions
from tfrec_core.splitting import period_starts

PEERS = {
    "gru4rec": "GRU4Rec",
    "narm": "NARM",
    "stamp": "STAMP",
    "repeatnet": "RepeatNet",
    "sr-gnn": "SRGNN",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--models", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--environment", type=Path, default=ENVIRONMENT)
    options = parser.parse_args()
    prepare_tensorflow()

    log = Sessions.read(options.log)
    timed = log.before(period_starts(log, 1)[0])  # the examples of an epoch of `fit --test`
    python = recbole_python(options.environment.resolve())
    print(f"{len(timed.targets):,} examples an epoch")
    print(f"{'seconds':12}{'RecBole':>9}{'first':>9}{'median':>9}{'ratio':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_peer_sessions(timed, timed.take(np.arange(100)), folder)
        for name in options.models:
            peer = measured_peer(python, "recbole_sessions.py", folder, PEERS[name], 0, 0)["epoch"]
            first, median = own_epochs(name, timed)
            print(f"{name:12}{peer:9.1f}{first:9.1f}{median:9.1f}{peer / median:8.1f}×", flush=True)


def own_epochs(name: str, log: Sessions) -> tuple[float, float]:
    """The first of three epochs, which compiles, and their median."""
    from tfrec_core.callbacks import EpochTimer

    model = MODELS[name].load()[0].for_log(log)
    times = model.fit(log, epochs=3, callbacks=[EpochTimer()], verbose=0).history["seconds"]
    return times[0], statistics.median(times)


if __name__ == "__main__":
    main()
