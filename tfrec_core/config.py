"""A model's settings: validated, frozen, and kept apart from what it learns."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tfrec_core.errors import TfrecError
from tfrec_core.histories import MIN_RATING
from tfrec_core.vocabulary import HEAD_SHARE

Task = Literal["sessions", "users"]


class Config(BaseModel):
    """The settings that every model has. A model's own settings extend this class."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    head_share: float = Field(HEAD_SHARE, gt=0, lt=1)
    """The share of the items, most clicked first, that form the head."""

    task: Task = "sessions"
    """What to predict: a session's next click, or more items that a user likes."""

    min_rating: float = MIN_RATING
    """For users, the lowest rating that counts as liking an item."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Validate `settings`. Values may be text, as on the command line."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problem = error.errors()[0]
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise TfrecError(
                f"This model has no setting {name!r}. It has: {', '.join(cls.model_fields)}."
            )
        raise TfrecError(f"{name}={problem['input']} is not allowed. {problem['msg']}.")
