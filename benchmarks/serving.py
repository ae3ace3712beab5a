"""Throughput, latency and memory of `serve`, beside an endpoint that does nothing. Linux; needs wrk.

python benchmarks/serving.py MODEL_DIRECTORY TEXT_FILE
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socket import socket
from typing import NamedTuple

import orjson
from fastapi import FastAPI, Response

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import zhner  # noqa: E402
from zhner.server.process import create_listener, run_server  # noqa: E402

CONNECTION_COUNT = 16
BATCH_SIZE = 256  # Sentences in a batched request.
DOCUMENT_LENGTH = 1_000_000  # Characters in a long document.
# wrk posts the lines of a file in turn. Its last line of output gives the fields of LoadResult.
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class LoadResult(NamedTuple):
    requests: float
    seconds: float
    median_ms: float
    p99_ms: float
    errors: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def measure_load(url: str, requests: Sequence[Sequence[str]], connections: int, seconds: int) -> LoadResult:
    with tempfile.TemporaryDirectory() as directory:
        script, bodies = Path(directory, "post.lua"), Path(directory, "bodies")
        script.write_text(WRK_SCRIPT)
        bodies.write_bytes(b"\n".join(orjson.dumps({"texts": texts}) for texts in requests))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", f"-s{script}", f"{url}/tag"]
        output = subprocess.run([*command, str(bodies)], check=True, capture_output=True, text=True).stdout
    return LoadResult(*map(float, output.splitlines()[-1].split()))


def print_result(name: str, result: LoadResult) -> LoadResult:
    latency = f"{result.median_ms:.2f} | {result.p99_ms:.2f}" if result.requests else "none finished | none finished"
    print(f"| {name} | {result.rate:,.1f} | {latency} | {result.errors:.0f} |")
    return result


def serve_empty_endpoint(listener: socket) -> None:
    app = FastAPI()

    @app.post("/tag")
    async def return_empty_list() -> Response:
        return Response(b"[]", media_type="application/json")

    run_server(app, listener)


@contextlib.contextmanager
def start_empty_server() -> Iterator[str]:
    with create_listener("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("fork").Process(target=serve_empty_endpoint, args=[listener])
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()


@contextlib.contextmanager
def start_zhner_server(model: str) -> Iterator[tuple[str, int]]:
    command = [sys.executable, str(ROOT / "main.py"), "serve", f"--ckpt_path={model}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if not (url := re.search(r"http://127\.0\.0\.1:\d+", line)):
                sys.exit(line)
            yield url[0], process.pid
        finally:
            process.terminate()


def read_resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def measure_tag_many_rate(model: str, lines: Sequence[str], seconds: int) -> float:
    """Sentences a second, in this process."""
    tagger = zhner.load(model)
    tagger.tag(lines[0])
    start = time.perf_counter()
    timed = itertools.takewhile(lambda _: time.perf_counter() < start + seconds, itertools.cycle(lines))
    return sum(1 for _ in tagger.tag_many(timed)) / (time.perf_counter() - start)


def measure_memory_growth(url: str, pid: int, single_requests: Sequence[Sequence[str]], requests: int) -> str:
    before, sent, errors = read_resident_mb(pid), 0.0, 0.0
    while sent < requests:
        result = measure_load(url, single_requests, CONNECTION_COUNT, 2)
        if not result.requests:
            sys.exit("The server stopped responding.")
        sent, errors = sent + result.requests, errors + result.errors
    after = read_resident_mb(pid)
    return f"{sent:,.0f} more requests: {errors:.0f} errors; memory went from {before:.1f} to {after:.1f} MB."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model directory")
    parser.add_argument("text", type=Path, help="UTF-8, one sentence a line")
    parser.add_argument("--seconds", type=int, default=10, help="the length of each measurement")
    parser.add_argument("--requests", type=int, default=100_000, help="requests sent while memory is measured")
    args = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not on PATH. On Debian: apt-get install wrk")
    if not (file_lines := args.text.read_text("utf-8").split("\n"))[0]:
        parser.error(f"{args.text} must start with a sentence")
    lines = list(itertools.islice(itertools.cycle(filter(None, file_lines)), 40 * BATCH_SIZE))
    single_requests, batches = (
        [[line] for line in lines],
        [lines[start : start + BATCH_SIZE] for start in range(0, len(lines), BATCH_SIZE)],
    )
    document = "".join(itertools.islice(itertools.cycle("".join(lines)), DOCUMENT_LENGTH))

    print(f"Sentences average {sum(map(len, lines)) / len(lines):.0f} characters.\n")
    print("| load | requests a second | median, ms | 99th percentile, ms | errors |\n| --- | --- | --- | --- | --- |")
    with start_empty_server() as url:
        measure_load(url, single_requests, CONNECTION_COUNT, 1)
        empty = print_result(
            f"does nothing, {CONNECTION_COUNT} connections",
            measure_load(url, single_requests, CONNECTION_COUNT, args.seconds),
        )
    with start_zhner_server(args.model) as (url, pid):
        measure_load(url, single_requests, CONNECTION_COUNT, 1)
        single = print_result(
            f"one sentence, {CONNECTION_COUNT} connections",
            measure_load(url, single_requests, CONNECTION_COUNT, args.seconds),
        )
        print_result("one sentence, 1 connection", measure_load(url, single_requests, 1, args.seconds))
        memory = measure_memory_growth(url, pid, single_requests, args.requests)
        batched = print_result(f"{BATCH_SIZE} sentences, 4 connections", measure_load(url, batches, 4, args.seconds))
        with ThreadPoolExecutor(1) as pool:
            long = pool.submit(measure_load, url, [[document]], 4, args.seconds)
            print_result(
                "one sentence, 1 connection, during the load below", measure_load(url, single_requests, 1, args.seconds)
            )
            print_result(f"{DOCUMENT_LENGTH:,} characters, 4 connections", long.result())
    direct = measure_tag_many_rate(args.model, lines, args.seconds)
    print(f"\nOne-sentence requests reach {single.rate / empty.rate:.0%} of the endpoint that does nothing.")
    print(f"Batches reach {batched.rate * BATCH_SIZE / direct:.0%} of tag_many's {direct:,.0f} sentences a second.")
    print(memory)


if __name__ == "__main__":
    main()
