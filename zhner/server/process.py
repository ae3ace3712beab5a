"""The server process: bind the socket, log its address, and shut down on a signal."""

from __future__ import annotations

import errno
import logging
import signal
import socket
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI

from zhner.server.app import create_app
from zhner.util.errors import ZhnerError
from zhner.util.heap import freeze_heap

if TYPE_CHECKING:
    from zhner.inference.tagger import Tagger

logger = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_SECONDS = 60  # For requests in flight to finish.


def serve(tagger: Tagger, host: str, port: int) -> None:
    """Handle requests until SIGTERM or SIGINT. Call it on the main thread."""
    with create_listener(host, port) as listener:
        run_server(create_app(tagger), listener)


def create_listener(host: str, port: int) -> socket.socket:
    """An IPv6 socket is dual-stack, so that host `::` accepts IPv4 connections too."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        is_dual_stack = family == socket.AF_INET6 and socket.has_dualstack_ipv6()
        listener = socket.create_server(address, family=family, dualstack_ipv6=is_dual_stack)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ZhnerError(f"port {port} on {host} is in use. Choose another --port; 0 takes a free one.") from None
        raise ZhnerError(
            f"cannot listen on --host={host} --port={port}: {error}. "
            "Give an address of this machine, such as 127.0.0.1, and a port from 1024 up."
        ) from None
    # asyncio's default loop leaves this unset on an existing socket, which would delay each response by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    freeze_heap()  # A full collection would otherwise traverse all of numba's objects while requests wait.
    # uvicorn raises the signal again after it has stopped. These handlers keep that from terminating the process.
    previous_handlers = {
        number: signal.signal(number, server.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        host, port = listener.getsockname()[:2]
        logger.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port} (Ctrl-C stops it)")
        server.run([listener])
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
