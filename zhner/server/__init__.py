"""The HTTP server: `serve` runs it, and `create_app` returns the ASGI application alone."""

from zhner.server.app import create_app
from zhner.server.process import serve

__all__ = ["create_app", "serve"]
