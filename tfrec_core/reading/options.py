"""What a user can say about a log, where it does not speak for itself."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from tfrec_core.errors import TfrecError

DATE_ORDERS = ("dmy", "mdy", "ymd")
SESSION_GAP = 30


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is a flag of the commands too. For a column, `""` says that there is none."""

    session_column: str | None = None
    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    time_column: str | None = None
    position_column: str | None = None
    event_column: str | None = None
    quantity_column: str | None = None

    event_types: Sequence[str] | None = None
    """Keep only these. By default, all but removals from a cart and returns."""

    session_gap: float | None = None
    """The idle minutes that end a session. By default only a user's rows are cut."""

    max_session_clicks: int | None = None
    """Keep only a session's last clicks. By default this cuts only those that look like a bot's."""

    date_order: str | None = None
    """How to read a date such as 01/02/03."""

    encoding: str | None = None
    """That of any text file which is not Unicode."""

    inherited: frozenset[str] = frozenset()
    """The options that come from an earlier log. Those give way where they do not fit this one."""

    @classmethod
    def after(cls, earlier: Mapping[str, Any], **given: Any) -> Self:
        """The `given` options and, where they are silent, the `record` of an earlier log's."""
        return cls(**{**earlier, **given}, inherited=frozenset(earlier.keys() - given.keys()))

    def record(self) -> dict[str, Any]:
        """The options to read later logs with."""
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and name != "inherited"
        }

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise TfrecError(f"There is no encoding {self.encoding!r}. Try cp1252.") from None
        if self.date_order not in (None, *DATE_ORDERS):
            raise TfrecError(f"Give --date-order one of: {', '.join(DATE_ORDERS)}.")
        if self.session_gap is not None and not self.session_gap > 0:
            raise TfrecError("Give --session-gap a number of minutes above 0.")
        if self.max_session_clicks is not None and self.max_session_clicks < 2:
            raise TfrecError("Give --max-session-clicks 2 or more.")
        if isinstance(self.event_types, str):
            raise TfrecError(f"Give event_types a list, such as [{self.event_types!r}].")

    @property
    def columns(self) -> dict[str, str | None]:
        """The name that was given for each part."""
        return {
            field.removesuffix("_column"): name
            for field, name in vars(self).items()
            if field.endswith("_column")
        }
