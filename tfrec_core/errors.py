"""The one exception that tfrec raises on purpose."""


class TfrecError(ValueError):
    """Something that the user can put right. The message names the cause and the fix."""
