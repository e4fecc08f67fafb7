"""The libraries that only some commands need."""

from importlib.util import find_spec

from tfrec_core.errors import TfrecError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise unless the `module` that an extra of setup.py brings is installed."""
    if find_spec(module) is None:
        raise TfrecError(f'{purpose} needs {module}. In a clone: pip install ".[{extra}]"')
