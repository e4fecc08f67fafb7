"""The settings of the user-history models. `docs/users.md` describes each one.

A setting that is None is left to training. The saved model holds what validation chose.
"""

from typing import Any, Literal, Self

from pydantic import Field

from tfrec_core.config import Config, Task

MAX_WHOLE = 30_000
"""By default, a larger catalogue's loss is taken on a sample of `NEGATIVES` items."""
NEGATIVES = 4096
MAX_LINKED = 100_000
"""By default, a larger catalogue has no item path: solving it would take most of an hour."""
LINKS = 512


class HistoryConfig(Config):
    """What every user-history model can be told."""

    task: Task = "users"
    max_length: int = Field(10_000, ge=1, le=100_000)


class ItemToItemConfig(HistoryConfig):
    """The settings of a model that has a weight for each pair of items."""

    l2: float | None = Field(None, ge=1)


class SlimConfig(ItemToItemConfig):
    """cSLIM's settings. `item_features` maps each feature to the ids of the items that have it."""

    l1: float = Field(1.0, ge=0)
    feature_weight: float | None = Field(None, ge=0)
    item_features: dict[str, list[str]] = Field({}, exclude=True)


class AutoencoderConfig(HistoryConfig):
    """The settings of the neural models."""

    dim: int = Field(256, ge=1, le=4096)
    hidden: int = Field(0, ge=0, le=4096)
    likelihood: Literal["bernoulli", "multinomial"] = "bernoulli"
    dropout: float = Field(0.3, ge=0, lt=1)
    batch_size: int | None = Field(None, ge=1, le=2**16)
    learning_rate: float = Field(0.01, gt=0)
    decay_epochs: int = Field(0, ge=0)
    decay: float = Field(0.975, gt=0, le=1)
    weight_decay: float = Field(2.0, ge=0)
    average_weights: bool = True
    negatives: int | None = Field(None, ge=0)

    def for_catalogue(self, items: int) -> Self:
        return self.filled(negatives=NEGATIVES if items > MAX_WHOLE else 0)


class CDAEConfig(AutoencoderConfig):
    """CDAE's settings."""

    user_vectors: bool = True


class VAEConfig(AutoencoderConfig):
    """The VAE's settings."""

    weight_decay: float = Field(1.3, ge=0)
    beta: float = Field(0.1, ge=0)
    anneal_steps: int | None = Field(0, ge=0)
    free_bits: float = Field(0.0, ge=0)
    links: int | None = Field(None, ge=0)
    max_group: int = Field(12_000, ge=4)
    path_share: float | None = Field(None, ge=0, le=1)

    def for_catalogue(self, items: int) -> Self:
        return super().for_catalogue(items).filled(links=LINKS if items <= MAX_LINKED else 0)


PLAIN: dict[str, Any] = {"beta": 1.0, "dropout": 0.0, "weight_decay": 0.5, "links": 0}
"""The paper's algorithm 1: `VAE.for_log(log, **PLAIN)`."""

ANNEALED = {**PLAIN, "anneal_steps": None}
"""Algorithm 2: β rises from 0 to 1 over the run."""

FREE_BITS = {**PLAIN, "free_bits": 0.5}
"""Algorithm 3: each latent unit has this many nats free of charge."""
