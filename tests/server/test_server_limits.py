"""Timeouts, the byte budget and cancellation, driven through ASGI messages."""

import asyncio
import json
import threading

import pytest
from servers import MODEL_DIRECTORY, SENTENCE

import zhner
from zhner.inference.tagger import Tagger
from zhner.modeling.architectures import ARCHITECTURES
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.server import create_app, limits, scheduler
from zhner.server.scheduler import FAST_POLICY, LONG_WORKER_COUNT, SLOW_POLICY


class Connection:
    """One POST /tag. With `is_reading=False`, the client stops reading after the response's first chunk."""

    def __init__(self, app, body=b"", is_complete=True, is_reading=True):
        self.messages, self._incoming, self._is_reading = [], asyncio.Queue(), is_reading
        scope = {"type": "http", "method": "POST", "path": "/tag", "headers": [], "query_string": b""}
        self.task = asyncio.create_task(app(scope, self._incoming.get, self._receive_message))
        self.send_chunk(body, is_complete)

    async def _receive_message(self, message):
        if len(self.messages) > 1 and not self._is_reading:
            await asyncio.Event().wait()
        self.messages.append(message)

    def send_chunk(self, chunk, is_complete=False):
        self._incoming.put_nowait({"type": "http.request", "body": chunk, "more_body": not is_complete})

    def disconnect(self):
        self._incoming.put_nowait({"type": "http.disconnect"})

    async def wait_until_received(self):
        await wait_until(self._incoming.empty)

    async def get_status(self):
        await asyncio.wait_for(self.task, 60)
        return self.messages[0]["status"]


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


def encode_body(*texts, byte_count=0):
    return json.dumps({"texts": texts}, ensure_ascii=False).encode().ljust(byte_count)


@pytest.fixture(scope="module")
def tagger():
    return zhner.load(MODEL_DIRECTORY, threads=1)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES_IN_FLIGHT", 1000)
    monkeypatch.setattr(limits, "SMALL_BODY_BYTES", 50)
    monkeypatch.setattr(limits, "SMALL_BODY_RESERVE_BYTES", 100)


def test_a_stalled_upload_times_out_and_releases_its_bytes(tagger, small_budget, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_TIMEOUT_SECONDS", 0.05)

    async def run_scenario(app):
        stalled = Connection(app, b" " * 900, is_complete=False)
        assert await stalled.get_status() == 408
        assert (b"connection", b"close") in stalled.messages[0]["headers"]
        assert b"timed out after 900 bytes" in stalled.messages[1]["body"]
        assert await Connection(app, encode_body(byte_count=1000)).get_status() == 200

    asyncio.run(run_scenario(create_app(tagger)))


def test_an_upload_that_never_pauses_still_has_a_deadline(tagger, monkeypatch):
    monkeypatch.setattr(limits, "TRANSFER_TIMEOUT_SECONDS", 0.05)

    async def run_scenario(app):
        connection = Connection(app, is_complete=False)
        await wait_until(lambda: connection.send_chunk(b" ") or connection.task.done())
        assert await connection.get_status() == 408

    asyncio.run(run_scenario(create_app(tagger)))


def test_a_full_budget_rejects_large_bodies_first_and_recovers(tagger, small_budget):
    async def run_scenario(app):
        stalled = [Connection(app, b" " * 1000, is_complete=False)]
        await stalled[0].wait_until_received()
        rejected = Connection(app, encode_body(byte_count=51))
        assert await rejected.get_status() == 503
        assert (b"retry-after", b"1") in rejected.messages[0]["headers"]
        assert await Connection(app, encode_body("北京")).get_status() == 200
        stalled += [Connection(app, b" " * 50, is_complete=False) for _ in range(2)]
        await stalled[-1].wait_until_received()
        assert await Connection(app, encode_body("北京")).get_status() == 503
        for connection in stalled:
            connection.disconnect()
            await connection.task
        assert await Connection(app, b"invalid".ljust(1000)).get_status() == 400
        assert await Connection(app, encode_body(byte_count=1000)).get_status() == 200

    asyncio.run(run_scenario(create_app(tagger)))


def test_an_unread_response_counts_against_the_budget_until_it_times_out(tagger, small_budget, monkeypatch):
    monkeypatch.setattr(limits, "RESPONSE_CHUNK_BYTES", 100)
    monkeypatch.setattr(limits, "IDLE_TIMEOUT_SECONDS", 0.5)
    body = encode_body(SENTENCE, SENTENCE)

    async def run_scenario(app):
        unread = Connection(app, body, is_reading=False)
        await wait_until(lambda: len(unread.messages) == 2)
        assert await Connection(app, encode_body(byte_count=900)).get_status() == 503
        await unread.get_status()
        assert unread.messages[-1]["more_body"]
        complete = Connection(app, body.ljust(1000))
        assert await complete.get_status() == 200
        content = b"".join(message["body"] for message in complete.messages[1:])
        assert json.loads(content) == [{"text": SENTENCE, "entities": tagger.tag(SENTENCE)}] * 2
        assert not complete.messages[-1]["more_body"]

    asyncio.run(run_scenario(create_app(tagger)))


@pytest.mark.parametrize("policy", [FAST_POLICY, SLOW_POLICY], ids=["fast", "slow"])
def test_abandoned_requests_leave_the_queue_or_stop_after_one_batch(tagger, policy, monkeypatch):
    monkeypatch.setattr(scheduler, "select_policy", lambda tagger: policy)
    app, score_characters = create_app(tagger), BilstmNetwork.score_characters
    batch_lengths, release = [], threading.Event()

    def score_when_released(network, text):
        batch_lengths.append(int(text.lengths.sum()))
        assert release.wait(60)
        return score_characters(network, text)

    async def run_scenario():
        connections = [Connection(app, encode_body(SENTENCE * 20_000)) for _ in range(LONG_WORKER_COUNT + 3)]
        await wait_until(lambda: len(batch_lengths) == LONG_WORKER_COUNT)
        for connection in connections:
            connection.disconnect()
        await asyncio.wait_for(asyncio.gather(*(connection.task for connection in connections)), 60)
        release.set()
        final_body = encode_body("北京", byte_count=policy.medium_body_bytes + 1)
        assert await Connection(app, final_body).get_status() == 200

    monkeypatch.setattr(BilstmNetwork, "score_characters", score_when_released)
    asyncio.run(run_scenario())
    assert batch_lengths[LONG_WORKER_COUNT:] == [len("北京")]
    assert max(batch_lengths) <= policy.batch_chars + 512


@pytest.mark.parametrize(("architecture", "uses_event_loop"), [("bilstm_crf", True), ("bert", False)])
def test_only_a_fast_architecture_runs_on_the_event_loop(tagger, architecture, uses_event_loop, monkeypatch):
    monkeypatch.setattr(scheduler, "get_architecture", lambda name: ARCHITECTURES[architecture])
    app, threads = create_app(tagger), []
    monkeypatch.setattr(Tagger, "tag_batch", lambda self, texts: threads.append(threading.current_thread()) or [[]])

    async def run_scenario():
        assert await Connection(app, encode_body("北京")).get_status() == 200

    asyncio.run(run_scenario())
    assert [thread is threading.current_thread() for thread in threads] == [uses_event_loop]
