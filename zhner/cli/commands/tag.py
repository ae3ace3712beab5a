"""`--train=False`: tag files, a pipe or what is typed."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from zhner.cli.commands import CommandContext
from zhner.cli.output import open_output
from zhner.cli.progress import show_read_progress
from zhner.inference.batches import Batch
from zhner.inference.inputs import InputReader
from zhner.inference.outputs import OutputFormat
from zhner.inference.tagger import load_from_options
from zhner.util.heap import freeze_heap
from zhner.util.parallel import map_in_order

_GC_THRESHOLD = 1_000_000  # allocations


def run_command(context: CommandContext) -> None:
    options = context.options
    output_format, reader = OutputFormat(options), InputReader(options.input_file, options)
    tagger = load_from_options(dataclasses.replace(options, scores=options.scores or output_format.needs_scores))
    reads_terminal = not options.input_file and sys.stdin.isatty()
    writes_terminal = not options.output_file and sys.stdout.isatty()
    if reads_terminal and writes_terminal and not (options.output_format or options.input_format):
        from zhner.cli.prompt import run_prompt

        return run_prompt(tagger)

    progress = show_read_progress("Tagging", reader.count_bytes(), not (reads_terminal or writes_terminal))
    with _defer_garbage_collection(), progress as on_read:
        batches = reader.read_batches(on_read)
        first_batch = next(filter(None, batches), None)  # An unreadable input fails before the output is opened.
        output = output_format.build_output(
            reader.scan_columns(first_batch) if output_format.is_table else {}, tagger.scores
        )

        def tag_and_encode(batch: Batch) -> Any:
            return output.encode(batch, tagger.tag_batch(batch.texts))

        batches = itertools.chain([first_batch], batches)
        with open_output(options.output_file) as stream:
            return output.write(map_in_order(tag_and_encode, batches, tagger.threads, Batch.count_characters), stream)


@contextlib.contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Records hold no reference cycles, so scanning them, and numba's many objects, is wasted time."""
    thresholds = gc.get_threshold()
    freeze_heap()
    gc.set_threshold(_GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
