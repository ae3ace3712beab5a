"""`select`: the texts of a pool that are most worth labelling next, with the model's predictions."""

from __future__ import annotations

import dataclasses
import logging

from zhner.cli.commands import CommandContext
from zhner.cli.output import open_output
from zhner.cli.progress import show_read_progress
from zhner.config.options import Options
from zhner.formats import read_corpora
from zhner.inference.batches import TEXT_FIELD, Batch, collect_column_types
from zhner.inference.inputs import InputReader
from zhner.inference.outputs import OutputFormat
from zhner.inference.selection import select_texts
from zhner.inference.tagger import load
from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> None:
    options = context.options
    output_format, reader = OutputFormat(options), InputReader(options.input_file, options)
    labelled_texts = _read_labelled_texts(options)
    tagger = load(options.ckpt_path, scores=True, threads=options.threads, device=options.device)
    with show_read_progress("Selecting", reader.count_bytes()) as on_read:
        records = select_texts(tagger, reader.read_batches(on_read), options.count, labelled_texts)
    if not records:
        raise ZhnerError(
            f"{', '.join(options.input_file)}: every text is blank or is already in --train_file. Give other text."
        )
    if len(records) < options.count:
        logger.warning(f"--count={options.count}, but the pool has only {len(records):,} distinct unlabelled texts.")
    batch = Batch([record[TEXT_FIELD] for record in records], records)
    output = output_format.build_output(collect_column_types(records), has_scores=True)
    chunk = output.encode(batch, list(tagger.tag_many(batch.texts)))
    with open_output(options.output_file) as stream:
        output.write([chunk], stream)
    logger.info(f"Selected {len(records):,} texts of {batch.count_characters():,} characters in all.")


def _read_labelled_texts(options: Options) -> list[str]:
    """--input_format describes the pool, and so does --text_column unless --label_column goes with it."""
    if not options.train_file:
        return []
    text_column = options.text_column if options.label_column else None
    corpus_options = dataclasses.replace(options, input_format=None, text_column=text_column)
    return [sentence.text for sentence in read_corpora(options.train_file, corpus_options, "convert").sentences]
