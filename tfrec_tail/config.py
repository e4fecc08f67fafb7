"""The settings of the neural session models, and the paper's variants of TailNet."""

from typing import Any, Literal, Self

from pydantic import Field

from tfrec_core.config import Config

SMALL_CATALOGUE = 25_000
"""Up to this size, half the negatives do nearly as well, and a step is a third quicker."""


class NetworkConfig(Config):
    """What every neural session model can be told. `docs/models.md` describes each setting."""

    dim: int = Field(100, ge=1, le=4096)
    attention_units: int = Field(8, ge=1, le=1024)
    softmax_attention: bool = True
    max_length: int = Field(20, ge=1, le=200)
    tied_embeddings: bool = True
    logit_scale: float = Field(12.0, gt=0, le=100)
    temperature: float = Field(1.15, gt=0, le=10)
    dropout: float = Field(0.2, ge=0, lt=1)
    repeat_pointer: bool = True
    placing: bool = True
    transition_share: float | None = Field(None, ge=0, le=0.99)
    trend: float = Field(0.6, ge=0, le=4)

    boost_rule: Literal["uniform", "targeted"] = "targeted"
    preference: bool = True
    supervision: float = Field(0.0, ge=0, le=100)
    learned_tail_vectors: bool = False
    rectification: Literal["scale", "shift"] = "shift"
    head_quota: bool = False

    loss: Literal["sampled", "softmax", "binary", "bpr"] = "sampled"
    negatives: int | None = Field(None, ge=2)
    learning_rate: float = Field(6e-3, gt=0)
    item_rate: float = Field(0.33, gt=0, le=100)
    weight_decay: float = Field(0.0, ge=0, le=10)
    batch_clicks: int = Field(2000, ge=1, le=2**20)
    half_life: float = Field(0.15, ge=0)

    def for_catalogue(self, items: int) -> Self:
        return self.filled(negatives=1024 if items <= SMALL_CATALOGUE else 2048)


class SessionConfig(NetworkConfig):
    """TailNet's settings. Its GRU need not be as wide as the items' vectors."""

    units: int = Field(32, ge=1, le=4096)


UNCOUNTED: dict[str, Any] = {"transition_share": 0.0, "trend": 0.0}
"""A network alone, with nothing that is counted."""

UNAIDED: dict[str, Any] = {**UNCOUNTED, "placing": False, "item_rate": 1.0, "temperature": 1.0}
"""That, trained from random vectors at one rate, and used as it was trained."""

PAPER: dict[str, Any] = {
    **UNAIDED,
    "units": 100,
    "attention_units": 100,
    "softmax_attention": False,
    "tied_embeddings": False,
    "dropout": 0.3,
    "repeat_pointer": False,
    "rectification": "scale",
    "loss": "binary",
    "negatives": 2048,
    "learning_rate": 4e-3,
    "half_life": 0.0,
}
"""Equations 1 to 7 to the letter: `TailNet.for_log(log, **PAPER)`."""

WITHOUT_PREFERENCE = {**PAPER, "preference": False}
PROPORTION = {**WITHOUT_PREFERENCE, "head_quota": True, "boost_rule": "uniform"}
