"""MovieLens by name, such as `movielens/1m`, through TensorFlow Datasets."""

import urllib.request
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    import pandas as pd

RATING_FILES = {
    "100k": "u.data",
    "1m": "ratings.dat",
    "20m": "ratings.csv",
    "25m": "ratings.csv",
    "latest-small": "ratings.csv",
}
TIMEOUT_SECONDS = 5
_BY_HAND = "Download it from https://grouplens.org/datasets/movielens/ and give its ratings file."


def is_movielens(path: Path) -> bool:
    """Whether `path` names a MovieLens data set, and not a file."""
    return path.parent == Path("movielens") and not path.suffix and not path.is_file()


def fetch_ratings(name: str) -> Path | pd.DataFrame:
    """The ratings of the data set `name`, such as `1m`, as a source for `read_interactions`."""
    version = name.lower().removesuffix("-ratings")
    if version not in RATING_FILES:
        raise TfrecError(
            f"TensorFlow Datasets has no such MovieLens, only {', '.join(RATING_FILES)}. {_BY_HAND}"
        )
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.structured.movielens import Movielens
    except ImportError as error:
        raise TfrecError(
            f'This needs TensorFlow Datasets: in a clone, pip install ".[tfds]". Or: {_BY_HAND}'
        ) from error

    builder = Movielens(config=f"{version}-ratings")
    if builder.is_prepared():
        return _prepared_ratings(builder)
    # Preparing would encode each rating in Python, which takes minutes for each million.
    downloads = Path(builder.data_dir_root, "downloads")
    member = Path(f"ml-{version}", RATING_FILES[version])
    if cached := sorted(downloads.glob(f"extracted/*.zip/{member}")):
        return cached[0]
    url = builder.builder_config.download_url
    try:
        # Without a network, TensorFlow Datasets would retry for minutes.
        request = urllib.request.Request(url, method="HEAD")
        urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()
        manager = tfds.download.DownloadManager(
            download_dir=downloads, dataset_name=builder.name, url_infos=builder.url_infos
        )
        return Path(manager.download_and_extract(url), member)
    except (
        OSError,
        tfds.download.DownloadError,
        tfds.download.download_manager.NonMatchingChecksumError,
    ) as error:
        raise TfrecError(
            f"{url} cannot be fetched ({error}). Check the network. Or: {_BY_HAND}"
        ) from error


def _prepared_ratings(builder: Any) -> pd.DataFrame:
    import pandas as pd

    names = ["user_id", "movie_id", "user_rating", "timestamp"]
    batches = builder.as_dataset(split="train", batch_size=2**16).as_numpy_iterator()
    return pd.concat(pd.DataFrame({name: batch[name] for name in names}) for batch in batches)
