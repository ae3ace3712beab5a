"""`serve`: answer tagging requests over HTTP."""

from __future__ import annotations

from zhner.cli.commands import CommandContext
from zhner.inference.tagger import load_from_options
from zhner.server import serve


def run_command(context: CommandContext) -> None:
    serve(load_from_options(context.options), context.options.host, context.options.port)
