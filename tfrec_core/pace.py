"""How a trained model goes through data that is new to it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Pace:
    """Old sessions are mixed in, so that they are not forgotten, and the rate falls to zero."""

    passes: int = 2  # over each new session
    replay: int = 2  # old sessions beside each new one
    rate: float = 0.3  # at first, as a share of the model's own
    settings: dict[str, Any] = field(default_factory=dict)  # of the model, for this time only
