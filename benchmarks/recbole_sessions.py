"""Train and time one of RecBole's session models. Runs in RecBole's own environment.

Usage: recbole_sessions.py FOLDER MODEL EPOCHS RECALL. FOLDER holds `log/log.{train,test}.inter`.
The figures go to `FOLDER/peer.json`. With 0 epochs they are only an epoch's time, as worked out
from a fifth of the batches. Every batch is padded to one shape.
"""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from clock import Laps, median_milliseconds, seconds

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


def main(folder: Path, name: str, epochs: int, recall: float) -> dict[str, Any]:
    laps = Laps()
    import torch
    from recbole.data import create_dataset, get_dataloader
    from recbole.trainer import Trainer
    from recbole.utils import get_model

    from recbole_config import PeerConfig

    figures: dict[str, Any] = {"import": laps.next(), "epoch_seconds": [], "recalls": []}
    config = PeerConfig(name, folder, SETTINGS)
    train, test = create_dataset(config).build()
    batches = get_dataloader(config, "train")(config, train, None, shuffle=True)
    test_batches = get_dataloader(config, "test")(config, test, None, shuffle=False)
    figures["read"] = laps.next()

    trainer = Trainer(config, model := get_model(name)(config, train))
    if not epochs:
        trainer._train_epoch(islice(batches, 3), 0)  # The first steps are slower.
        steps = len(batches) // 5
        return {
            "epoch": seconds(trainer._train_epoch, islice(batches, steps), 0) * len(batches) / steps
        }
    for epoch in range(epochs):
        trainer._train_epoch(batches, epoch)
        figures["epoch_seconds"].append(laps.next())
        figures["recalls"].append(float(trainer.evaluate(test_batches, False)["recall@20"]))
        figures["evaluate"] = laps.next()
        if epoch and max(figures["recalls"]) >= recall:
            break

    @torch.no_grad()
    def answer(request: Any) -> Any:
        return model.full_sort_predict(request).topk(20)

    figures["export"] = seconds(torch.save, model.state_dict(), saved := folder / "peer.pth")
    laps.next()
    model = get_model(name)(config, train).eval()
    model.load_state_dict(torch.load(saved, weights_only=True))
    answer(test[:1])
    figures["load"] = laps.next()
    requests = (test[row : row + 1] for row in range(len(test)))
    return figures | {"request_ms": median_milliseconds(answer, requests)}


if __name__ == "__main__":
    found = main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
    Path(sys.argv[1], "peer.json").write_text(json.dumps(found))
