"""`convert`: rewrite a corpus in another format."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from zhner.annotation.spans import Sentence, flatten_sentence
from zhner.cli.commands import CommandContext
from zhner.cli.output import open_output
from zhner.formats import get_writer, read_corpora, sentence_to_record, write_chunks
from zhner.formats.writers import SCHEME_BY_FORMAT

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> None:
    options = context.options
    writer = get_writer(options.output_format)
    corpus = read_corpora(options.input_file, options, "convert")
    encoded = writer.encode(list(map(sentence_to_record, corpus.sentences, corpus.extra_fields)))
    with open_output(options.output_file) as stream:
        write_chunks(writer, [encoded], stream)
    _warn_of_omissions(corpus.sentences, (options.output_format or "jsonl").lower())


def _warn_of_omissions(sentences: Sequence[Sentence], output_format: str) -> None:
    if output_format in SCHEME_BY_FORMAT:
        span_count = sum(len(sentence.spans) for sentence in sentences)
        if omitted_count := span_count - sum(len(flatten_sentence(sentence).spans) for sentence in sentences):
            logger.warning(
                f"{omitted_count:,} of {span_count:,} entities ({omitted_count / span_count:.1%}) left out: a column "
                "file holds only the longest of overlapping spans. --output_format=jsonl keeps them all."
            )
    elif output_format == "doccano" and (blank_count := sum(not sentence.text.strip() for sentence in sentences)):
        logger.warning(f"{blank_count:,} of {len(sentences):,} texts left out: doccano does not import blank texts.")
