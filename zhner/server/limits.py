"""Limits on the size, duration and total memory of request and response bodies."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from fastapi import HTTPException, Request, Response
from starlette.types import Receive, Scope, Send

MAX_BODY_BYTES = 32 * 2**20
MAX_BYTES_IN_FLIGHT = 128 * 2**20
SMALL_BODY_BYTES = 2**19
SMALL_BODY_RESERVE_BYTES = 16 * 2**20  # Beyond MAX_BYTES_IN_FLIGHT, so that large bodies cannot block small ones.
IDLE_TIMEOUT_SECONDS = 15.0
TRANSFER_TIMEOUT_SECONDS = 300.0
RESPONSE_CHUNK_BYTES = 2**18


class ByteBudget:
    """Counts the bytes of all bodies in memory. Use it from the event loop only."""

    def __init__(self) -> None:
        self.used_bytes = 0

    @contextlib.contextmanager
    def reserve(self, initial_bytes: int = 0) -> Iterator[Callable[[int], None]]:
        """Hold `initial_bytes` until exit. Yields a function that adds to the reservation, or raises HTTP 503."""
        reserved_bytes = initial_bytes

        def extend_reservation(byte_count: int) -> None:
            nonlocal reserved_bytes
            is_small = reserved_bytes + byte_count <= SMALL_BODY_BYTES
            if self.used_bytes + byte_count > MAX_BYTES_IN_FLIGHT + (SMALL_BODY_RESERVE_BYTES if is_small else 0):
                detail = f"The server is at its limit of {MAX_BYTES_IN_FLIGHT:,} bytes in flight. Retry the request."
                raise HTTPException(503, detail, {"Retry-After": "1"})
            reserved_bytes += byte_count
            self.used_bytes += byte_count

        self.used_bytes += initial_bytes
        try:
            yield extend_reservation
        finally:
            self.used_bytes -= reserved_bytes


def _limit_wait(deadline: float) -> asyncio.Timeout:
    """A timeout for one chunk of a transfer that must end by the loop time `deadline`."""
    return asyncio.timeout_at(min(deadline, asyncio.get_running_loop().time() + IDLE_TIMEOUT_SECONDS))


def _validate_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise HTTPException(413, f"body: over the limit of {MAX_BODY_BYTES:,} bytes. Send several requests.")


async def read_body(request: Request, extend_reservation: Callable[[int], None]) -> bytes:
    """Reserve bytes as they arrive, not as declared, so that a client that sends nothing holds nothing."""
    _validate_body_size(int(request.headers.get("content-length", 0)))
    deadline = asyncio.get_running_loop().time() + TRANSFER_TIMEOUT_SECONDS
    body, chunks = bytearray(), request.stream()
    try:
        while True:
            async with _limit_wait(deadline):
                chunk = await anext(chunks, None)
            if chunk is None:
                return bytes(body)
            _validate_body_size(len(body) + len(chunk))
            extend_reservation(len(chunk))
            body += chunk
    except TimeoutError:
        detail = (
            f"body: timed out after {len(body):,} bytes. Send it within {TRANSFER_TIMEOUT_SECONDS:g} seconds, "
            f"with no pause over {IDLE_TIMEOUT_SECONDS:g} seconds."
        )
        raise HTTPException(408, detail, {"Connection": "close"}) from None
    finally:
        body.clear()  # An exception's traceback would keep it until the next garbage collection.


class BudgetedResponse(Response):
    """JSON that counts against `budget` until the client has read it, under the same timeouts as a request."""

    media_type = "application/json"

    def __init__(self, content: bytes, budget: ByteBudget) -> None:
        super().__init__(content)
        self._budget = budget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self.body) <= RESPONSE_CHUNK_BYTES:
            await super().__call__(scope, receive, send)
            return
        deadline = asyncio.get_running_loop().time() + TRANSFER_TIMEOUT_SECONDS
        # After a timeout the response is incomplete, so the ASGI server closes the connection.
        with self._budget.reserve(len(self.body)), contextlib.suppress(TimeoutError):
            async with _limit_wait(deadline):
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            for start in range(0, len(self.body), RESPONSE_CHUNK_BYTES):
                end = start + RESPONSE_CHUNK_BYTES
                message = {"body": self.body[start:end], "more_body": end < len(self.body)}
                async with _limit_wait(deadline):
                    await send({"type": "http.response.body", **message})
