"""RecBole's configuration, for the scripts that run in its own environment."""

from pathlib import Path
from typing import Any

import numpy as np
from recbole.config import Config
from recbole.utils import init_seed


class PeerConfig(Config):
    """The settings of a `model` that learns `folder/log` on the CPU. Making them sets the seed."""

    def __init__(self, model: str, folder: Path, settings: dict[str, Any]) -> None:
        super().__init__(
            model, "log", None, settings | {"data_path": str(folder), "use_gpu": False}
        )
        init_seed(0, reproducibility=False)

    def compatibility_settings(self) -> None:
        """RecBole would read names here that NumPy 2 has dropped. Its metrics need only this."""
        vars(np)["float"] = np.float64
