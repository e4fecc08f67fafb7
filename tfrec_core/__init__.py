"""What every model shares.

Each name is imported on first use, so reading a log does not wait for TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfrec_core.bootstrap import intervals, verdict
    from tfrec_core.dial import frontier
    from tfrec_core.errors import TfrecError
    from tfrec_core.evaluation import evaluate
    from tfrec_core.hardware import Hardware
    from tfrec_core.histories import Histories
    from tfrec_core.popularity import Popularity
    from tfrec_core.protocol import train
    from tfrec_core.reading import read_interactions
    from tfrec_core.recommender import Recommender
    from tfrec_core.retraining import retrain
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions
    from tfrec_core.synthetic import synthetic_shop
    from tfrec_core.vectors import HistoryEncoder
    from tfrec_core.vocabulary import Vocabulary

_MODULES = {
    "Hardware": "hardware",
    "Histories": "histories",
    "HistoryEncoder": "vectors",
    "Popularity": "popularity",
    "Recommender": "recommender",
    "Run": "runs",
    "Sessions": "sessions",
    "TfrecError": "errors",
    "Vocabulary": "vocabulary",
    "evaluate": "evaluation",
    "frontier": "dial",
    "intervals": "bootstrap",
    "read_interactions": "reading",
    "retrain": "retraining",
    "synthetic_shop": "synthetic",
    "train": "protocol",
    "verdict": "bootstrap",
}
__all__ = [
    "Hardware",
    "Histories",
    "HistoryEncoder",
    "Popularity",
    "Recommender",
    "Run",
    "Sessions",
    "TfrecError",
    "Vocabulary",
    "evaluate",
    "frontier",
    "intervals",
    "read_interactions",
    "retrain",
    "synthetic_shop",
    "train",
    "verdict",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
