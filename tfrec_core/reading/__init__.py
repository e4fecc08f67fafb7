"""From files or a DataFrame to one ordered log. A file needs neither pandas nor TensorFlow."""

from tfrec_core.reading.log import Log, read_interactions, read_log
from tfrec_core.reading.options import ReadOptions
from tfrec_core.reading.sources import Source

__all__ = ["Log", "ReadOptions", "Source", "read_interactions", "read_log"]
