"""`movielens/1m`, with a made-up zip on a loopback server in place of the publisher's."""

import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from tensorflow_datasets.core import constants
from tensorflow_datasets.core.download import checksums
from tensorflow_datasets.structured.movielens import Movielens

from tfrec_core import TfrecError, read_interactions

FILES = {
    "ratings.dat": "1::10::5::978300760\n1::20::3::978300761\n2::20::4::978300762\n",
    "movies.dat": "10::X (1995)::War\n20::Y (1990)::Drama\n",
    "users.dat": "1::F::1::10::00000\n2::M::56::16::00000\n",
}
ROWS = [["1", "10", 5], ["1", "20", 3], ["2", "20", 4]]


@pytest.fixture
def unplug(tmp_path, monkeypatch):
    """Serves the zip, and returns a function that stops serving it."""
    with zipfile.ZipFile(tmp_path / "ml-1m.zip", "w") as archive:
        for name, content in FILES.items():
            archive.writestr(f"ml-1m/{name}", content)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/ml-1m.zip"
    monkeypatch.setattr(Movielens.builder_configs["1m-ratings"], "_download_url", url)
    monkeypatch.setattr(
        Movielens, "url_infos", {url: checksums.compute_url_info(tmp_path / "ml-1m.zip")}
    )
    monkeypatch.setattr(constants, "DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def unplug():
        server.shutdown()
        server.server_close()

    yield unplug
    unplug()


def rows(name):
    return read_interactions(name)[["user_id", "item_id", "rating"]].to_numpy().tolist()


def test_it_is_downloaded_once(unplug):
    assert rows("movielens/1m") == ROWS
    unplug()
    assert rows("movielens/1m-ratings") == ROWS


def test_a_prepared_copy_needs_no_download(unplug, tmp_path):
    Movielens(config="1m-ratings").download_and_prepare(download_dir=tmp_path / "elsewhere")
    unplug()
    assert rows("movielens/1m") == ROWS


def test_no_network_gets_one_message(unplug):
    unplug()
    with pytest.raises(TfrecError, match=r"cannot be fetched.*Check the network.*grouplens"):
        rows("movielens/1m")


def test_a_changed_download_is_refused(unplug, tmp_path):
    (tmp_path / "ml-1m.zip").write_text("<html>Please sign in to the guest network</html>")
    with pytest.raises(TfrecError, match="cannot be fetched"):
        rows("movielens/1m")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(TfrecError, match=r"pip install .*\[tfds\]"):
        rows("movielens/1m")
