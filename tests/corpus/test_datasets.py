"""`--dataset` downloads, against a server on localhost that holds made-up files."""

import hashlib
import logging
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from zhner.corpus import datasets
from zhner.util.errors import ZhnerError

DIRECTORY = "owner/repo/abc123/data"
FILES = {"a.train": "祁 B-PER\n".encode(), "a.dev": "鹭 B-LOC\n".encode(), "a.test": "汀 O\n".encode()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        body = self.server.files.get(self.path.removeprefix(f"/{DIRECTORY}/"))
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Serves the dataset "toy", and is the mirror for every test."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requested_paths, server.withheld = dict(FILES), [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sums = {name: hashlib.sha256(body).hexdigest() for name, body in FILES.items()}
        monkeypatch.setitem(datasets.DATASETS, "toy", datasets.Dataset(DIRECTORY, sums, "made up here", "free to use"))
        monkeypatch.setenv("ZHNER_DATASET_MIRROR", server.url + "/")
        monkeypatch.setenv("ZHNER_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def get_fetch_error(name="toy"):
    with pytest.raises(ZhnerError) as caught:
        datasets.fetch_dataset(name)
    return str(caught.value)


def test_downloads_once_and_gives_credit_every_time(server, tmp_path, caplog):
    caplog.set_level(logging.INFO, "zhner")
    for _ in range(2):
        caplog.clear()
        paths = datasets.fetch_dataset("toy")
        assert paths == tuple(tmp_path / "cache" / "toy" / name for name in FILES)
        assert [path.read_bytes() for path in paths] == list(FILES.values())
        assert "made up here" in caplog.text and "free to use" in caplog.text
    assert server.requested_paths == [f"/{DIRECTORY}/{name}" for name in FILES]


def test_a_damaged_copy_is_replaced(server):
    dev = datasets.fetch_dataset("toy")[1]
    dev.write_bytes(b"edited")
    assert datasets.fetch_dataset("toy")[1].read_bytes() == FILES["a.dev"]
    assert server.requested_paths[3:] == [f"/{DIRECTORY}/a.dev"]


def test_following_the_advice_works(server):
    server.files = {"a.train": FILES["a.train"]}
    message = get_fetch_error()
    assert "404" in message
    steps = re.findall(r"  (http\S+)\n    save as (.+)", message)
    assert [url for url, _ in steps] == [f"{server.url}/{DIRECTORY}/{name}" for name in ("a.dev", "a.test")]
    for url, place in steps:
        Path(place).write_bytes(FILES[url.rpartition("/")[2]])
    server.requested_paths.clear()
    assert [path.read_bytes() for path in datasets.fetch_dataset("toy")] == list(FILES.values())
    assert server.requested_paths == []


def test_a_wrong_file_put_by_hand_is_named_and_left_alone(server, tmp_path):
    server.files = {}
    train = tmp_path / "cache" / "toy" / "a.train"
    train.parent.mkdir(parents=True)
    train.write_bytes(b"<html>")
    assert f"{train} (the file now there has the wrong checksum)" in get_fetch_error()
    assert train.read_bytes() == b"<html>"


@pytest.mark.parametrize("failure_mode", ["checksum", "cut off"])
def test_a_bad_download_leaves_nothing_behind(server, tmp_path, failure_mode):
    if failure_mode == "checksum":
        server.files["a.train"] = b"<html>Please log in</html>"
    else:
        server.files["a.train"], server.withheld = FILES["a.train"][:3], 100
    assert f"save as {tmp_path / 'cache' / 'toy' / 'a.train'}" in get_fetch_error()
    assert list((tmp_path / "cache" / "toy").iterdir()) == []


@pytest.mark.parametrize("silent", [False, True])
def test_a_server_that_refuses_or_never_answers(monkeypatch, silent):
    monkeypatch.setattr(datasets, "TIMEOUT", 0.1)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if silent:
            dead.listen()
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        monkeypatch.setenv("ZHNER_DATASET_MIRROR", url)
        message = get_fetch_error()
    assert all(f"{url}/{DIRECTORY}/{name}" in message for name in FILES)


def test_a_mirror_that_is_not_a_url(monkeypatch):
    monkeypatch.setenv("ZHNER_DATASET_MIRROR", "my mirror")
    assert "ZHNER_DATASET_MIRROR" in get_fetch_error()


def test_a_cache_that_cannot_be_written(server, tmp_path):
    (tmp_path / "cache").write_text("a file, not a directory")
    message = get_fetch_error()
    assert "ZHNER_CACHE" in message and str(tmp_path / "cache") in message
    assert server.requested_paths == []


def test_the_default_cache_is_the_system_one(monkeypatch, tmp_path):
    monkeypatch.delenv("ZHNER_CACHE")
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "system" / project)
    assert datasets.fetch_dataset("toy")[0] == tmp_path / "system" / "zhner" / "toy" / "a.train"


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    datasets.fetch_dataset("toy")
    output = capsys.readouterr()
    assert ("100%" in output.err) == terminal
    assert output.out == ""


def test_an_unknown_name_lists_the_choices():
    assert "peoples_daily, resume, weibo, uner" in get_fetch_error("msra")


@pytest.mark.parametrize("name", list(datasets.DATASETS))
def test_each_dataset_is_pinned_and_in_order(name):
    dataset = datasets.DATASETS[name]
    assert re.fullmatch(r"[\w-]+/[\w-]+/[0-9a-f]{40}(/\w+)?", dataset.directory)
    for split, (file, sha256) in zip(("train", "dev", "test"), dataset.files.items(), strict=True):
        assert split in file and re.fullmatch("[0-9a-f]{64}", sha256)


def test_importing_does_not_load_pooch():
    code = "import sys, zhner.corpus.datasets; sys.exit('pooch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
