"""The application, called in this process."""

import asyncio
import json
import threading

import httpx
import pytest
from servers import MODEL_DIRECTORY, SENTENCE

import zhner
from zhner.inference.tagger import Tagger
from zhner.server import create_app, scheduler
from zhner.server.limits import MAX_BODY_BYTES
from zhner.server.messages import MAX_TEXT_COUNT, Record
from zhner.server.scheduler import FAST_POLICY, LONG_WORKER_COUNT, SLOW_POLICY
from zhner.util.textstream import MAX_TEXT_LENGTH

TEXTS = [SENTENCE, "", " ", "😀𠮷我住在北京", "第一行\n李娜去了广州\u2028\0", "今天天气不错"]
SHORT_BODY_BYTES, MEDIUM_BODY_BYTES = FAST_POLICY.short_body_bytes, FAST_POLICY.medium_body_bytes


@pytest.fixture(scope="module")
def tagger():
    return zhner.load(MODEL_DIRECTORY, threads=2)


def run_with_client(tagger, send_requests):
    async def run_requests():
        transport = httpx.ASGITransport(create_app(tagger), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await asyncio.wait_for(send_requests(client), 120)

    return asyncio.run(run_requests())


def post_request(tagger, **request):
    return run_with_client(tagger, lambda client: client.post("/tag", **request))


def get_route(tagger, path):
    return run_with_client(tagger, lambda client: client.get(path))


def build_records(tagger, texts):
    return [{"text": text, "entities": tagger.tag(text)} for text in texts]


def test_records_are_those_of_the_command_line(cli, tmp_path):
    (terms := tmp_path / "terms.tsv").write_text("不错\tTOPIC\n", "utf-8")
    (tmp_path / "texts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    flags = [f"--ckpt_path={MODEL_DIRECTORY}", "--scores", "--min_score=0.5", f"--dictionary={terms}"]
    output = cli("--train=False", "--input_file=texts.jsonl", *flags).out
    expected = [json.loads(line) for line in output.rstrip("\n").split("\n")]
    tagger = zhner.load(MODEL_DIRECTORY, scores=True, min_score=0.5, dictionary=terms)
    assert post_request(tagger, json={"texts": TEXTS}).json() == expected
    assert expected[0]["entities"] and "TOPIC" in [entity["type"] for entity in expected[-1]["entities"]]
    assert [Record(**record).model_dump() for record in expected] == expected  # The schema has every field.
    assert "TOPIC" in get_route(tagger, "/health").json()["types"]


@pytest.mark.parametrize("queue", ["short", "medium", "long"])
@pytest.mark.parametrize("policy", [FAST_POLICY, SLOW_POLICY], ids=["fast", "slow"])
def test_every_queue_gives_the_taggers_entities_and_rejects_an_invalid_field(tagger, policy, queue, monkeypatch):
    monkeypatch.setattr(scheduler, "select_policy", lambda tagger: policy)
    byte_count = {"short": 0, "medium": policy.short_body_bytes, "long": policy.medium_body_bytes}[queue]
    texts = [*TEXTS, SENTENCE * (byte_count // len(SENTENCE.encode()) + 1), *TEXTS]
    records = post_request(tagger, json={"texts": texts}).json()
    assert records == build_records(tagger, texts)
    assert post_request(tagger, json={"texts": [*texts, 1]}).json()["detail"].startswith("texts[13]: ")


def test_no_texts_give_no_records(tagger):
    assert post_request(tagger, json={"texts": []}).json() == []


def test_a_request_overrides_only_the_options_that_it_gives(tagger):
    strict, texts = tagger.with_options(scores=True, min_score=1), [SENTENCE, "王在东的南山办去"]
    assert post_request(strict, json={"texts": texts, "min_score": None}).json() == build_records(strict, texts)
    assert post_request(strict, json={"texts": texts, "min_score": 0, "scores": False}).json() == build_records(
        tagger, texts
    )
    unfiltered = post_request(strict, json={"texts": texts, "min_score": 0}).json()
    assert unfiltered == build_records(tagger.with_options(scores=True), texts) != build_records(strict, texts)


def test_requests_that_arrive_together_share_a_batch_and_get_their_own_responses(tagger, monkeypatch):
    bodies = [{"texts": TEXTS[n % 5 : n % 7], "scores": bool(n % 2)} for n in range(35)]
    expected = [build_records(tagger.with_options(scores=body["scores"]), body["texts"]) for body in bodies]
    batches, tag_batch = [], Tagger.tag_batch
    monkeypatch.setattr(Tagger, "tag_batch", lambda self, texts: batches.append(texts) or tag_batch(self, texts))
    responses = run_with_client(
        tagger, lambda client: asyncio.gather(*(client.post("/tag", json=body) for body in bodies))
    )
    assert [response.json() for response in responses] == expected
    assert max(map(len, batches)) > len(TEXTS)


def test_a_failed_batch_fails_all_of_its_requests_and_the_server_continues(tagger, monkeypatch):
    async def send_requests(client):
        with monkeypatch.context() as patch:
            patch.setattr(Tagger, "tag_batch", lambda self, texts: 1 / 0)
            failed = await asyncio.gather(*(client.post("/tag", json={"texts": TEXTS}) for _ in range(2)))
        return [item.status_code for item in (*failed, await client.post("/tag", json={"texts": TEXTS}))]

    assert run_with_client(tagger, send_requests) == [500, 500, 200]


def test_shorter_requests_are_handled_while_long_ones_are_blocked(tagger, monkeypatch):
    entered, released = threading.Semaphore(0), threading.Event()

    def tag_batch(self, texts):
        if len(texts[0]) >= MEDIUM_BODY_BYTES:
            entered.release()
            assert released.wait(60)
        return [[] for _ in texts]

    async def send_requests(client):
        def send_text(size):
            return asyncio.ensure_future(client.post("/tag", json={"texts": ["a" * size]}))

        long_tasks = [send_text(MEDIUM_BODY_BYTES) for _ in range(4 * LONG_WORKER_COUNT)]
        for _ in range(LONG_WORKER_COUNT):
            assert await asyncio.to_thread(entered.acquire, timeout=60)
        shorter = [await send_text(1), await send_text(SHORT_BODY_BYTES), await client.get("/health")]
        assert not any(item.done() for item in long_tasks)
        assert not entered.acquire(blocking=False)  # The other long ones wait, and take no more memory.
        released.set()
        return {item.status_code for item in shorter + await asyncio.gather(*long_tasks)}

    monkeypatch.setattr(Tagger, "tag_batch", tag_batch)
    assert run_with_client(tagger, send_requests) == {200}


INVALID_REQUESTS = [
    (b"", 400, "body: not valid JSON"),
    (b'{"texts": ["secret"', 400, "line 1 column 20"),
    (b"[" * 100_000, 400, "body: not valid JSON"),
    ('{"texts": ["secret北京"]}'.encode("gbk"), 400, "body: byte 18 is not valid UTF-8"),
    (b'["secret"]', 422, "body: not a JSON object"),
    (b'{"text": "secret"}', 422, "texts: missing"),
    (b'{"texts": "secret"}', 422, "texts: Input should be a valid list"),
    (b'{"texts": ["secret", null]}', 422, "texts[1]: Input should be a valid string"),
    (rb'{"texts": ["", "secret\ud83d"]}', 422, "texts[1]: holds a lone surrogate"),
    (b'{"texts": ["secret\xed\xa0\xbd"]}', 422, "texts[0]: holds a lone surrogate"),
    (rb'{"texts": [], "\udc00": 1}', 422, "lone surrogate"),
    (rb'{"texts": [], "scores": "\udc00"}', 422, "scores: "),
    (b'{"texts": [], "score": true}', 422, "score: unknown field"),
    (b'{"texts": [], "min_score": 50}', 422, "min_score: "),
    (b'{"texts": [], "min_score": NaN}', 422, "min_score: "),
    (b'{"texts": [], "min_score": true}', 422, "min_score: "),
    (json.dumps({"texts": [""] * (MAX_TEXT_COUNT + 1)}).encode(), 422, "texts: over the limit of 100,000"),
]


@pytest.mark.parametrize(("body", "status", "message"), INVALID_REQUESTS, ids=range(len(INVALID_REQUESTS)))
def test_an_invalid_request_is_rejected_by_field_without_quoting_it(tagger, body, status, message):
    response = post_request(tagger, content=body)
    assert response.status_code == status
    assert message in response.json()["detail"]
    assert b"secret" not in response.json()["detail"].encode()  # encode() fails on a lone surrogate.


def test_a_text_over_the_taggers_limit_is_rejected(tagger):
    response = post_request(tagger, json={"texts": ["a" * (MAX_TEXT_LENGTH + 1)]})
    assert response.status_code == 422 and f"{MAX_TEXT_LENGTH:,}" in response.json()["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("escaped", [True, False])
def test_json_is_read_as_clients_send_it(tagger, encoding, escaped):
    body = json.dumps({"texts": TEXTS}, ensure_ascii=escaped).encode(encoding)
    curl_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert post_request(tagger, content=body, headers=curl_headers).json() == build_records(tagger, TEXTS)


@pytest.mark.slow
def test_requests_at_the_limits_are_accepted(tagger):
    assert len(post_request(tagger, json={"texts": [""] * MAX_TEXT_COUNT}).json()) == MAX_TEXT_COUNT
    assert post_request(tagger, content=b'{"texts": []}'.ljust(MAX_BODY_BYTES)).json() == []


@pytest.mark.parametrize(("headers", "megabytes"), [({"Content-Length": str(2 * MAX_BODY_BYTES)}, 0), ({}, 33)])
def test_a_body_over_the_limit_is_not_read_to_its_end(tagger, headers, megabytes):
    sent_chunks = []

    async def generate_chunks():
        for number in range(2 * MAX_BODY_BYTES // 2**20):
            sent_chunks.append(number)
            yield b" " * 2**20

    response = post_request(tagger, content=generate_chunks(), headers=headers)
    assert response.status_code == 413 and f"{MAX_BODY_BYTES:,} bytes" in response.json()["detail"]
    assert len(sent_chunks) == megabytes


def test_health_gives_the_types_and_the_version(tagger):
    health = get_route(tagger, "/health").json()
    assert health == {"status": "ok", "version": zhner.__version__, "arch": "bilstm_crf", "types": tagger.types}


def test_the_schema_describes_tagging_and_no_page_needs_a_cdn(tagger):
    operation = get_route(tagger, "/openapi.json").json()["paths"]["/tag"]["post"]
    request = operation["requestBody"]["content"]["application/json"]["schema"]
    assert set(request["properties"]) == {"texts", "scores", "min_score"} and request["required"] == ["texts"]
    assert set(operation["responses"]) == {"200", "400", "408", "413", "422", "503"}
    assert post_request(tagger, json=request["examples"][0]).status_code == 200
    assert get_route(tagger, "/docs").status_code == get_route(tagger, "/redoc").status_code == 404
