import pytest

from tfrec_core import TfrecError
from tfrec_core.atomic import free_name, new_folder


def test_a_folder_appears_only_when_whole(tmp_path):
    with new_folder(tmp_path / "run") as folder:
        (folder / "file").write_text("whole")
        assert not (tmp_path / "run").exists()
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "file"]
    assert free_name(tmp_path / "run") == tmp_path / "run-2"


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "run"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_two_writers_both_keep_their_work(tmp_path):
    def race():
        with new_folder(tmp_path / "run") as slow, new_folder(tmp_path / "run") as fast:
            (slow / "slow").touch()
            (fast / "fast").touch()

    with pytest.raises(TfrecError, match=r"the result is in .*run-2"):
        race()
    assert (tmp_path / "run/fast").exists()
    assert (tmp_path / "run-2/slow").exists()
