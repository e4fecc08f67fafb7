"""From a trained model to a SavedModel that TF Serving can load, and from a server to a table."""

from tfrec_export.client import Client, ServerError
from tfrec_export.runtime import Runtime
from tfrec_export.saved_model import export_saved_model
from tfrec_export.wire import make_example

__all__ = ["Client", "Runtime", "ServerError", "export_saved_model", "make_example"]
