"""Train and time one of RecBole's session models. Runs in RecBole's own environment.

Usage: recbole_sessions.py FOLDER MODEL EPOCHS. FOLDER holds `log/log.{train,test}.inter`; the
figures go to `FOLDER/peer.json`. With `--estimate` they are the epochs' times alone, as worked out
from a fifth of the batches. Every batch is padded to one shape.
"""

import json
import statistics
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from recbole.data import create_dataset, get_dataloader
from recbole.trainer import Trainer
from recbole.utils import get_model

from recbole_config import PeerConfig

SETTINGS = {
    "USER_ID_FIELD": "session_id",
    "load_col": None,
    "benchmark_filename": ["train", "test"],
    "alias_of_item_id": ["item_id_list"],
    "MAX_ITEM_LIST_LENGTH": 20,
    "embedding_size": 100,
    "hidden_size": 100,
    "train_batch_size": 512,
    "eval_batch_size": 2048,
    "loss_type": "CE",
    "train_neg_sample_args": None,
    "metrics": ["Recall", "MRR"],
    "topk": [20],
    "valid_metric": "MRR@20",
}


def main(folder: Path, name: str, epochs: int, estimate: bool) -> None:
    config = PeerConfig(name, folder, SETTINGS)
    train, test = create_dataset(config).build()
    train_loader = get_dataloader(config, "train")(config, train, None, shuffle=True)
    trainer = Trainer(config, get_model(name)(config, train))

    epoch_seconds, steps = [], len(train_loader) // (5 if estimate else 1)
    trainer._train_epoch(islice(train_loader, 3), 0)  # The first steps are slower.
    for epoch in range(epochs):
        start = time.perf_counter()
        trainer._train_epoch(islice(train_loader, steps), epoch)
        epoch_seconds.append((time.perf_counter() - start) * len(train_loader) / steps)
    figures: dict[str, Any] = {"epoch_seconds": epoch_seconds}
    if not estimate:
        figures |= tested(trainer, config, test)
    (folder / "peer.json").write_text(json.dumps(figures))


def tested(trainer: Trainer, config: PeerConfig, test: Any) -> dict[str, float]:
    test_loader = get_dataloader(config, "test")(config, test, None, shuffle=False)
    start = time.perf_counter()
    scores = trainer.evaluate(test_loader, load_best_model=False)
    evaluation_seconds = time.perf_counter() - start

    request_seconds = []
    with torch.no_grad():
        for row in range(min(2000, len(test))):
            request = test[row : row + 1]
            start = time.perf_counter()
            trainer.model.full_sort_predict(request).topk(20)
            request_seconds.append(time.perf_counter() - start)
    return {
        "request_ms": 1000 * statistics.median(request_seconds),
        "evaluation_seconds": evaluation_seconds,
        **{name: float(value) for name, value in scores.items()},
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), "--estimate" in sys.argv)
