"""From a trained model to a SavedModel that TF Serving can load."""

from tfrec_export.runtime import Runtime, make_example
from tfrec_export.saved_model import export_saved_model

__all__ = ["Runtime", "export_saved_model", "make_example"]
