"""A model's settings: validated, frozen, and kept apart from what it learns."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from tfrec_core.errors import TfrecError
from tfrec_core.histories import MIN_RATING
from tfrec_core.vocabulary import HEAD_SHARE

Task = Literal["sessions", "users"]
MAX_BOOST = 1000.0
"""Far past any useful boost, yet small enough that float32 keeps the boosted items in order."""


class Config(BaseModel):
    """The settings that every model has. A model's own settings extend this class."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    head_share: float = Field(HEAD_SHARE, gt=0, lt=1)
    """The share of the items, most clicked first, that form the head."""

    task: Task = "sessions"
    """What to predict: a session's next click, or more items that a user likes."""

    min_rating: float = MIN_RATING
    """For users, the lowest rating that counts as liking an item."""

    tail_boost: float = Field(0.0, ge=-MAX_BOOST, le=MAX_BOOST)
    """The boost of a request that gives none."""

    boost_rule: Literal["uniform", "targeted"] = "uniform"
    """Whether the boost raises all tail items alike, or as `boosting.boosted` aims it."""

    def for_catalogue(self, items: int) -> Self:
        """These settings, with a value for each that was left to the number of items."""
        return self

    def filled(self, **values: Any) -> Self:
        """These settings, with `values` for those that were left open."""
        update = {name: value for name, value in values.items() if getattr(self, name) is None}
        return self.model_copy(update=update)

    @classmethod
    def with_defaults(cls, **defaults: Any) -> type[Self]:
        """A subclass with the same limits and other defaults."""
        fields: dict[str, Any] = {
            name: (cls.model_fields[name].rebuild_annotation(), value)
            for name, value in defaults.items()
        }
        return create_model(cls.__name__, __base__=cls, **fields)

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
