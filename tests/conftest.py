import os
import shutil
from typing import NamedTuple

import pytest
from helpers import ROOT, run_zhner

from zhner.app import main


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """A model directory trained briefly on the toy corpus."""
    directory = tmp_path_factory.mktemp("toy")
    result = run_zhner("--train=True", "--max_epoch=15", cwd=directory)
    assert result.returncode == 0, result.stderr
    return directory / "ckpt"


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capfd.readouterr()
        status = main.main(["main.py", *map(str, args)])
        return CommandResult(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """The first 200 toy sentences."""
    path = tmp_path_factory.mktemp("small") / "small.txt"
    sentences = (ROOT / "data" / "toy.train").read_text("utf-8").split("\n\n")
    path.write_text("\n\n".join(sentences[:200]) + "\n", "utf-8")
    return path


@pytest.fixture
def train(cli, small_corpus):
    """Train briefly, on the small corpus unless a --train_file is given. Later flags override earlier ones."""

    def run_training(*flags):
        has_train_file = any(flag.startswith("--train_file") for flag in flags)
        return cli(
            "--train=True", *([] if has_train_file else [f"--train_file={small_corpus}"]), "--max_epoch=2", *flags
        )

    return run_training


@pytest.fixture
def unprivileged():
    """A command prefix under which file permissions bind, even for root."""
    if os.geteuid():
        return []
    if not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is not installed")
    return ["setpriv", "--bounding-set=-dac_override"]
