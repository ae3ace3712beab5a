"""Assigns each request to a queue by its size, and cancels the requests whose clients have disconnected."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
from starlette.requests import ClientDisconnect

from zhner.annotation.spans import Entity
from zhner.modeling.architectures import get_architecture
from zhner.server.messages import parse_request
from zhner.util.parallel import BATCH_CHARS, batch_by_size

if TYPE_CHECKING:
    from zhner.inference.tagger import Tagger


class Policy(NamedTuple):
    """The largest body of the short and medium queues, and the characters tagged between checks for cancellation."""

    short_body_bytes: int
    medium_body_bytes: int
    batch_chars: int
    uses_event_loop: bool  # Whether short requests are tagged on it, which saves two thread switches.


FAST_POLICY = Policy(2**12, 2**19, BATCH_CHARS, uses_event_loop=True)
SLOW_POLICY = Policy(2**10, 2**14, 2**9, uses_event_loop=False)
LONG_WORKER_COUNT = 2  # Each already uses all of the tagger's threads, and takes many times its body in memory.


def select_policy(tagger: Tagger) -> Policy:
    return SLOW_POLICY if get_architecture(tagger.model.settings.arch).is_slow else FAST_POLICY


def _encode_records(texts: Sequence[str], entity_lists: Iterable[list[Entity]]) -> bytes:
    """Consumes one item of `entity_lists` for each text, and leaves the rest for the next request."""
    pairs = zip(texts, entity_lists, strict=False)
    return orjson.dumps([{"text": text, "entities": entities} for text, entities in pairs])


def _tag_on_current_thread(tagger: Tagger, texts: list[str], batch_chars: int) -> Iterable[list[Entity]]:
    """Like `tag_many`, without the cost of starting threads."""
    return itertools.chain.from_iterable(map(tagger.tag_batch, batch_by_size(texts, len, batch_chars)))


class _Job:
    """A request for a worker thread."""

    def __init__(self, body: bytes, tagger: Tagger, policy: Policy) -> None:
        self._body, self._tagger, self._policy = body, tagger, policy
        self._is_cancelled = False

    def run(self) -> bytes:
        body, batch_chars = self._body, self._policy.batch_chars
        self._raise_if_cancelled()
        request = parse_request(body)
        tagger = self._tagger.with_options(**request.get_options())
        tagger = tagger.with_batch_hook(self._raise_if_cancelled, batch_chars)
        if len(body) > self._policy.medium_body_bytes:
            return _encode_records(request.texts, tagger.tag_many(request.texts))
        return _encode_records(request.texts, _tag_on_current_thread(tagger, request.texts, batch_chars))

    def cancel(self) -> None:
        """Stop before the next batch. An executor keeps a cancelled job in its queue, so release the body now."""
        self._is_cancelled, self._body = True, b""

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise CancelledError


class Scheduler:
    """Short, medium and long requests have a queue each, so that a request never waits behind a much longer one."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger, self._policy = tagger, select_policy(tagger)
        self._short_executor = ThreadPoolExecutor(1, "zhner-short")
        self._medium_executor = ThreadPoolExecutor(tagger.threads, "zhner-medium")
        self._long_executor = ThreadPoolExecutor(LONG_WORKER_COUNT, "zhner-long")
        self._pending_by_options: dict[tuple[Any, ...], list[tuple[list[str], asyncio.Future[bytes]]]] = {}

    async def process_request(self, body: bytes, wait_for_disconnect: Callable[[], Awaitable[object]]) -> bytes:
        """Return the response's JSON. Raises ClientDisconnect if `wait_for_disconnect()` returns first."""
        if len(body) > self._policy.medium_body_bytes:
            executor = self._long_executor
        elif len(body) > self._policy.short_body_bytes:
            executor = self._medium_executor
        elif self._policy.uses_event_loop:
            return await self._add_to_batch(body)
        else:
            executor = self._short_executor
        job = _Job(body, self._tagger, self._policy)
        result: asyncio.Future[Any] = asyncio.get_running_loop().run_in_executor(executor, job.run)
        disconnect: asyncio.Future[Any] = asyncio.ensure_future(wait_for_disconnect())
        try:
            await asyncio.wait([result, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise ClientDisconnect
            return result.result()
        finally:
            disconnect.cancel()
            result.cancel()
            job.cancel()
            del result  # Its exception refers to this frame: the cycle would keep the body until a garbage collection.

    def _add_to_batch(self, body: bytes) -> asyncio.Future[bytes]:
        """Batch the requests of one iteration of the event loop, which adds no latency."""
        loop = asyncio.get_running_loop()
        request, future = parse_request(body), loop.create_future()
        options = tuple(request.get_options().items())
        if options not in self._pending_by_options:
            loop.call_soon(self._tag_pending_batch, options)
        self._pending_by_options.setdefault(options, []).append((request.texts, future))
        return future

    def _tag_pending_batch(self, options: tuple[Any, ...]) -> None:
        pending = [(texts, future) for texts, future in self._pending_by_options.pop(options) if not future.cancelled()]
        try:
            all_texts = [text for texts, _ in pending for text in texts]
            tagger = self._tagger.with_options(**dict(options))
            entity_lists = _tag_on_current_thread(tagger, all_texts, self._policy.batch_chars)
            responses = [_encode_records(texts, entity_lists) for texts, _ in pending]
        except Exception as error:
            for _, future in pending:
                future.set_exception(error)
        else:
            for (_, future), response in zip(pending, responses, strict=True):
                future.set_result(response)
