"""Time TailNet's Python interface in a fresh process, as `recbole_sessions.py` does NARM.

Usage: own_sessions.py FOLDER TRAIN TEST EPOCHS RECALL. The figures go to `FOLDER/own.json`.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

from clock import Laps, median_milliseconds, seconds
from harness import Figures, prefixes
from tfrec_cli.main import prepare_tensorflow


def main(folder: Path, train: Path, test: Path, epochs: int, recall: float) -> None:
    laps = Laps()
    prepare_tensorflow()
    import keras

    from tfrec_core import Sessions, evaluate
    from tfrec_export import export_saved_model
    from tfrec_tail import TailNet

    figures: Figures = {"import": laps.next(), "epoch_seconds": [], "recalls": []}
    log, tested = Sessions.read(train), Sessions.read(test)
    figures["read"] = laps.next()

    def after_epoch(epoch: int, logs: Figures) -> None:
        figures["epoch_seconds"].append(laps.next())
        figures["recalls"].append(evaluate(model, tested)["recall@20"])
        figures["evaluate"] = laps.next()
        model.stop_training = epoch > 1 and max(figures["recalls"]) >= recall

    keras.utils.set_random_seed(0)
    model = TailNet.for_log(log)
    timer = keras.callbacks.LambdaCallback(on_epoch_end=after_epoch)
    model.fit(log, epochs=epochs, callbacks=[timer], verbose=0)

    figures["export"] = seconds(export_saved_model, model, folder / "own")
    model.save(saved := folder / "own.keras")
    figures["load"] = seconds(lambda: keras.saving.load_model(saved).recommend([[]]))
    requests = ([history] for history, _ in prefixes(tested))
    figures["request_ms"] = median_milliseconds(model.recommend, requests)
    figures["gigaflops"] = product_speed() / 1e9
    figures["floor"] = len(log.targets) * operations_per_click(model) / 1e9 / figures["gigaflops"]
    (folder / "own.json").write_text(json.dumps(figures))


def operations_per_click(model: Any) -> int:
    """Each factor is multiplied and added once forwards, and twice backwards."""
    shared = [weight for weight in model.trainable_weights if weight is not model.embeddings]
    factors = model.sampler.size * model.config.dim + sum(math.prod(w.shape) for w in shared)
    return int(6 * factors)


def product_speed(size: int = 2048) -> float:
    """The operations a second in NumPy's product of two large float32 matrices, at its best."""
    import numpy as np

    square = np.ones((size, size), np.float32)
    return 2 * size**3 / min(seconds(np.matmul, square, square) for _ in range(10))


if __name__ == "__main__":
    folder, train, test = map(Path, sys.argv[1:4])
    main(folder, train, test, int(sys.argv[4]), float(sys.argv[5]))
