import os
import stat

import pytest

from zhner.util.errors import ZhnerError
from zhner.util.files import expand_paths, write_atomically


def test_an_existing_path_is_not_a_glob(tmp_path):
    for name in ("a[1].txt", "a1.txt"):
        (tmp_path / name).touch()
    assert expand_paths([tmp_path / "a[1].txt"]) == [tmp_path / "a[1].txt"]
    assert expand_paths([tmp_path / "a[0-9].txt"]) == [tmp_path / "a1.txt"]


def test_a_directory_with_only_system_files_is_an_error(tmp_path):
    for name in (".DS_Store", "~$open.xlsx"):
        (tmp_path / name).touch()
    with pytest.raises(ZhnerError, match="holds no files"):
        expand_paths([tmp_path])
    assert expand_paths([tmp_path], keep_directories=True) == [tmp_path]


def test_write_atomically_syncs_the_file_before_the_rename_and_the_directory_after(tmp_path, monkeypatch):
    path, syncs = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: syncs.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists())))
    write_atomically(path, b"data")
    assert syncs == [(False, False), (True, True)]
