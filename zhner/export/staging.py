"""Writing an export's files atomically."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from zhner.util.files import write_atomically


def install_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, named from `directory`, and touch nothing else. Nothing changes until all are on disk.

    The last file is the model. An old model is removed before the others move, so it never lies beside new ones.
    """
    exists = directory.exists()
    with tempfile.TemporaryDirectory(prefix=".zhner-", dir=directory if exists else directory.parent) as temporary:
        staged = Path(temporary, "export")
        for name, data in files.items():
            write_atomically(staged / name, data)
        if not exists:
            staged.rename(directory)
            return
        *others, model = files
        if others:
            (directory / model).unlink(missing_ok=True)
        for name in files:
            (directory / name).parent.mkdir(exist_ok=True)
            os.replace(staged / name, directory / name)
