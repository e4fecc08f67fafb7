"""Train and time RecBole's MultiVAE. Runs in RecBole's own environment, started by `users.py`.

Usage: recbole_multivae.py FOLDER EPOCHS BATCH. FOLDER holds `log/log.inter`, and the held-out
users' items in `inputs.json`; the times and those users' lists go to `FOLDER/peer.json`.
"""

import json
import sys
import time
from pathlib import Path

import torch
from recbole.data import create_dataset, get_dataloader
from recbole.model.general_recommender.multivae import MultiVAE
from recbole.trainer import Trainer

from recbole_config import PeerConfig


def main(folder: Path, epochs: int, batch: int) -> None:
    config = PeerConfig("MultiVAE", folder, {"train_batch_size": batch})
    log = create_dataset(config)
    log._change_feat_format()  # what `build` does, without splitting
    loader = get_dataloader(config, "train")(config, log, None, shuffle=True)
    model = MultiVAE(config, log)
    trainer = Trainer(config, model)

    epoch_seconds = []
    for epoch in range(epochs):
        start = time.perf_counter()
        trainer._train_epoch(loader, epoch)
        epoch_seconds.append(time.perf_counter() - start)

    inputs = json.loads((folder / "inputs.json").read_text())
    seen = torch.zeros(len(inputs), log.item_num)
    for row, items in enumerate(inputs):
        seen[row, log.token2id("item_id", items)] = 1
    with torch.no_grad():
        scores = model.eval().forward(seen)[0].masked_fill(seen > 0, -torch.inf)
    best = 1 + scores[:, 1:].topk(100).indices  # 0 is RecBole's padding
    lists = log.id2token("item_id", best.numpy()).tolist()
    (folder / "peer.json").write_text(json.dumps({"epoch_seconds": epoch_seconds, "lists": lists}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
