"""Writing numbered SavedModel versions."""

import os
from pathlib import Path

import keras
import tensorflow as tf

from tfrec_core.atomic import new_folder
from tfrec_core.recommender import Recommender
from tfrec_export.signatures import Signatures


def export_saved_model(model: Recommender, base: str | os.PathLike[str]) -> Path:
    """Write the next version under `base`, TF Serving's model base path, and return its folder."""
    signatures = Signatures(model)
    # tf.saved_model.save would write a Keras 3 model that loads in Python but not in C++.
    archive = keras.export.ExportArchive()
    archive.track(model.ranker.table)
    archive.add_endpoint(
        "serving_default",
        signatures.serving_default,
        [tf.TensorSpec([None, None], tf.string, name="items")],
    )
    archive.add_endpoint(
        "recommend", signatures.recommend, [tf.TensorSpec([None], tf.string, name="examples")]
    )
    version = Path(base, str(latest_version(base) + 1))
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with new_folder(version) as folder:
        archive.write_out(str(folder), options, verbose=False)
    return version


def latest_version(base: str | os.PathLike[str]) -> int:
    """The highest version number under `base`, or 0."""
    names = (path.name for path in Path(base).glob("*"))
    return max((int(name) for name in names if name.isdecimal()), default=0)
