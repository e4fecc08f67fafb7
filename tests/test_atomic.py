from pathlib import Path

import pytest

from tfrec_core import TfrecError
from tfrec_core.atomic import changed_folder, free_name, new_folder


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


def test_a_change_that_was_cut_off_after_its_commit_is_completed(tmp_path, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(Path, "replace", die)
    with pytest.raises(KeyboardInterrupt), changed_folder(tmp_path) as folder:
        (folder / "model").write_text("new")
    monkeypatch.undo()
    assert (tmp_path / "model").read_text() == "old"
    with changed_folder(tmp_path):
        assert (tmp_path / "model").read_text() == "new"
        with pytest.raises(TfrecError, match="Another process"), changed_folder(tmp_path):
            pass
