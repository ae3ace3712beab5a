"""`main.py serve` on loopback."""

import contextlib
import http.client
import json
import signal
import socket
import time

import httpx
import pytest
from servers import MODEL_DIRECTORY, SENTENCE, start_server

import zhner
from zhner.server.limits import MAX_BODY_BYTES
from zhner.server.process import create_listener


def send_headers(port, content_length):
    """Send a request's headers, and wait for the first byte of a response."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Content-Length": str(content_length), "Expect": "100-continue"}
    connection.request("POST", "/tag?secret", headers=headers)
    connection.sock.recv(1, socket.MSG_PEEK)
    return contextlib.closing(connection)


def wait_until_closed(port):
    with pytest.raises(ConnectionError):
        for _ in range(1200):
            socket.create_connection(("127.0.0.1", port)).close()
            time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_requests_finish_and_nothing_is_logged(signal_number):
    text = SENTENCE * 1000
    body = json.dumps({"texts": [text]}).encode()
    with start_server("--scores") as (process, port):
        for abandoned_body in (body[:50], body):
            with send_headers(port, len(body)) as connection:
                connection.send(abandoned_body)
        assert httpx.post(f"http://127.0.0.1:{port}/tag", content=body[:50], trust_env=False).status_code == 400
        with send_headers(port, len(body)) as connection:
            process.send_signal(signal_number)
            wait_until_closed(port)
            connection.send(body)
            records = json.load(connection.getresponse())
        assert records == [{"text": text, "entities": zhner.load(MODEL_DIRECTORY, scores=True).tag(text)}]
        assert (process.wait(60), process.stdout.read()) == (0, "")


@pytest.mark.slow
def test_a_second_sigint_does_not_wait_for_a_stalled_client():
    with start_server() as (process, port), send_headers(port, 100):
        process.send_signal(signal.SIGINT)
        wait_until_closed(port)
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stdout.read()) == (0, "")


@pytest.mark.slow
def test_patterns_apply_and_an_oversized_body_is_rejected_before_it_is_sent(tmp_path):
    (tmp_path / "patterns.tsv").write_text("[A-Z]{2}-[0-9]+\tORDER\n", "utf-8")
    with start_server(f"--patterns={tmp_path / 'patterns.tsv'}") as (_, port):
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            [record] = client.post("/tag", json={"texts": ["张三住在北京。AB-123"]}).json()
            assert record["entities"][-1] == {"word": "AB-123", "start": 7, "end": 13, "type": "ORDER"}
            assert "ORDER" in client.get("/health").json()["types"]
        with send_headers(port, MAX_BODY_BYTES + 1) as connection:
            assert connection.getresponse().status == 413


def test_the_unspecified_ipv6_address_accepts_ipv4_too():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with create_listener("::", 0) as listener:
        for host, expected_peer in (("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")):
            with socket.create_connection((host, listener.getsockname()[1])), listener.accept()[0] as accepted:
                assert accepted.getpeername()[0] == expected_peer


def test_a_port_in_use_is_a_clear_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = cli("serve", f"--ckpt_path={MODEL_DIRECTORY}", f"--port={port}")
    assert result.status == 1
    assert result.err == f"error: port {port} on 127.0.0.1 is in use. Choose another --port; 0 takes a free one.\n"


def test_a_malformed_host_is_a_clear_error(cli):
    result = cli("serve", f"--ckpt_path={MODEL_DIRECTORY}", "--host=127..0.1", "--port=0")
    assert result.status == 1 and result.err.startswith("error: cannot listen on --host=127..0.1 ")
