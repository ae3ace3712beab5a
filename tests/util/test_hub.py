"""Downloads from a mock hub on localhost."""

import hashlib
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from encoders import write_tiny_encoder
from huggingface_hub import constants

from zhner.util import hub
from zhner.util.errors import ZhnerError
from zhner.vectors import read_vectors

SOURCE = "hf://org/tiny"
TEXT = "祁望舒在鹭汀县"


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory/REVISION/FILE`. `server.failures` holds statuses to send first, for each method."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        revision, _, filename = self.path.removeprefix("/org/tiny/resolve/").partition("/")
        path = self.server.directory / revision / filename
        body = path.read_bytes() if path.is_file() else b""
        failures = self.server.failures[self.command]
        status = failures.pop() if failures else 200 if body else 404
        self.send_response(status)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", hashlib.sha1(revision.encode()).hexdigest())
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Xet-Hash", "a" * 64)  # As a mirror passes them on.
        self.send_header("X-Xet-Refresh-Route", f"{constants.ENDPOINT}/xet-token")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The client reads its environment once, on import, so the constants that it derives are patched."""
    for seed, revision in enumerate(("main", "v2")):
        write_tiny_encoder(tmp_path / revision, TEXT, seed)
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.directory, server.requests, server.failures = tmp_path, [], {"HEAD": [], "GET": []}
        endpoint = f"http://127.0.0.1:{server.server_port}"
        values = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_ETAG_TIMEOUT": 1_500_000_000,
            "HF_HUB_DOWNLOAD_TIMEOUT": 1_500_000_000,
        }
        for name, value in values.items():
            monkeypatch.setattr(constants, name, value, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(hub, "RETRY_DELAYS", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_from_the_mirror_alone(server, caplog):
    caplog.set_level(logging.INFO, "zhner")
    expected = read_vectors(str(server.directory / "main"), 3).table
    np.testing.assert_array_equal(read_vectors(SOURCE, 3).table, expected)
    assert "model.safetensors (0.1 MB)" in caplog.text
    assert "/xet-token" not in server.requests
    server.requests.clear()
    np.testing.assert_array_equal(read_vectors(SOURCE, 3).table, expected)
    assert server.requests == []


def test_each_revision_has_its_own_files(server):
    for source, revision in ((SOURCE, "main"), (f"{SOURCE}@v2", "v2"), (SOURCE, "main")):
        path = hub.fetch_file(source, ["model.safetensors"])
        assert path.read_bytes() == (server.directory / revision / "model.safetensors").read_bytes()


def test_the_first_file_that_exists_is_fetched(server):
    assert hub.fetch_file(SOURCE, ["tokenizer.json", "vocab.txt", "config.json"]).name == "vocab.txt"
    assert hub.fetch_file(SOURCE, ["tokenizer.json"]) is None


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_503_is_retried(server, method):
    server.failures[method] = [503]
    assert hub.fetch_file(SOURCE, ["vocab.txt"]).read_bytes() == (server.directory / "main/vocab.txt").read_bytes()
    assert server.failures[method] == []


@pytest.mark.parametrize(("status", "is_offline", "request_count"), [(503, False, 3), (403, False, 1), (503, True, 0)])
def test_a_failed_download_names_the_remedies(server, monkeypatch, status, is_offline, request_count):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
    server.failures["HEAD"] = [status] * 10
    with pytest.raises(ZhnerError, match=r"(?s)HF_ENDPOINT.*--emb_file=DIRECTORY.*--pre_emb=False"):
        read_vectors(SOURCE, 3)
    assert len(server.requests) == request_count


def test_a_repository_without_weights_is_refused(server):
    (server.directory / "main/model.safetensors").unlink()
    with pytest.raises(ZhnerError, match=r"hf://org/tiny has no model\.safetensors"):
        read_vectors(SOURCE, 3)


@pytest.mark.slow
def test_the_download_is_described_without_downloading(server):
    pytest.importorskip("transformers")
    from zhner.training.bert_estimate import describe_download

    (server.directory / "main/model.safetensors").write_bytes(bytes(3_000_000))
    assert "(3 MB) will be downloaded" in describe_download({"encoder": SOURCE})
    assert hub.find_cached_file(SOURCE, ["model.safetensors"]) is None
    hub.fetch_file(SOURCE, ["model.safetensors"])
    assert "nothing is downloaded" in describe_download({"encoder": SOURCE})
