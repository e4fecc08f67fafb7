"""What a run's tail boost is asked to give."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from tfrec_core.errors import TfrecError


@dataclass(frozen=True)
class Goal:
    """A fraction of each list, or points of Recall@20 to spend, or neither."""

    tail_share: float | None = None
    max_recall_loss: float | None = None

    def __post_init__(self) -> None:
        if None not in (self.tail_share, self.max_recall_loss):
            raise TfrecError("A tail share and a recall loss each choose the boost. Give only one.")
        if self.tail_share is not None and not 0 <= self.tail_share <= 1:
            raise TfrecError(
                f"The tail share is {self.tail_share:g}. Give a fraction, such as 0.2 for 20%."
            )
        if self.max_recall_loss is not None and not 0 < self.max_recall_loss < 100:
            raise TfrecError(
                f"The recall loss is {self.max_recall_loss:g}. Give points of Recall@20 above "
                "0 and below 100, such as 1."
            )

    def __bool__(self) -> bool:
        return self != Goal()

    def instead_of(self, settings: Collection[str]) -> Self:
        """This goal, once it is clear that `settings` do not fix the boost too."""
        if self and "tail_boost" in settings:
            raise TfrecError(
                "A tail share or a recall loss chooses the boost, so leave out tail_boost."
            )
        return self
