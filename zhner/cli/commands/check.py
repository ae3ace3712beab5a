"""`check`: describe a corpus, and list its problems and likely label errors."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from zhner.annotation.spans import Span
from zhner.cli.commands import CommandContext
from zhner.cli.logs import suppress_info_logs
from zhner.cli.output import open_output, write_text
from zhner.config.options import Options
from zhner.corpus.audit import describe_corpus
from zhner.formats import Corpus, get_writer, read_corpora, sentence_to_record, write_chunks
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.fields import rename_field
from zhner.util.tables import get_table_format

if TYPE_CHECKING:
    from zhner.training.label_errors import Dispute

logger = logging.getLogger(__name__)

MIN_LISTED_CONFIDENCE = 0.5
_CONTEXT_LENGTH = 8  # characters on each side of a dispute


def run_command(context: CommandContext) -> None:
    options = context.options
    _validate_review_flags(options)
    corpus = read_corpora(options.input_file, options, "check")
    report, disputes = describe_corpus(corpus, options.count if "count" in context.config else None), []
    if options.folds and not corpus.error_count:
        from zhner.training.label_errors import find_label_errors

        logger.info(f"Cross-validating {len(corpus.sentences):,} sentences in {options.folds} folds.")
        with suppress_info_logs():
            disputes = find_label_errors(corpus.sentences, options.folds, context.config, options.threads)
        disputes = [dispute for dispute in disputes if dispute.confidence >= MIN_LISTED_CONFIDENCE]
        report += _format_disputes(corpus, disputes, options.count)
    write_text(report, options.output_file)
    if corpus.error_count:
        raise ZhnerError(
            f"{corpus.error_count:,} record(s) or file(s) cannot be read; the report lists them. Correct them"
            + (", then run --folds again." if options.folds else ".")
        )
    if options.review_file:
        _write_review_file(corpus, disputes[: options.count], options)


def _validate_review_flags(options: Options) -> None:
    if options.review_file and not options.folds:
        raise ZhnerError("--review_file holds the sentences that cross-validation disputes. Add --folds=5.")
    if options.review_file and get_table_format(options.review_file) and not options.output_format:
        raise ZhnerError(f"--review_file={options.review_file} is a corpus, not a table. Use a .jsonl or .json name.")
    if options.review_file:
        get_writer(options.output_format)


def _format_disputes(corpus: Corpus, disputes: Sequence[Dispute], max_listed: int) -> str:
    lines = [
        f"disputed labels: {len(disputes):,}" + (f" (the first {max_listed:,})" if len(disputes) > max_listed else "")
    ]
    for dispute in disputes[:max_listed]:
        text, _, location = corpus.sentences[dispute.sentence_index]
        spans = [*dispute.labelled, *dispute.predicted]
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        excerpt = quote_value(text[max(0, start - _CONTEXT_LENGTH) : end + _CONTEXT_LENGTH])
        lines.append(f"  {dispute.confidence:.4f} {location}: {_describe_dispute(text, dispute)}, in {excerpt}")
    return "\n".join(lines) + "\n"


def _describe_dispute(text: str, dispute: Dispute) -> str:
    def format_spans(spans: Sequence[Span]) -> str:
        return " and ".join(f"{quote_value(text[each.start : each.end])} {each.type}" for each in spans) or "nothing"

    return f"labelled {format_spans(dispute.labelled)}, predicted {format_spans(dispute.predicted)}"


def _write_review_file(corpus: Corpus, disputes: Sequence[Dispute], options: Options) -> None:
    """Each disputed sentence once, with its own labels, and with the disputes in the field `disputes`."""
    descriptions: dict[int, list[str]] = {}
    for dispute in disputes:
        description = _describe_dispute(corpus.sentences[dispute.sentence_index].text, dispute)
        descriptions.setdefault(dispute.sentence_index, []).append(description)
    records = []
    for index, sentence_descriptions in descriptions.items():
        record = sentence_to_record(corpus.sentences[index], corpus.extra_fields[index])
        rename_field(record, "disputes")
        records.append(record | {"disputes": f"{corpus.sentences[index].place}: {'; '.join(sentence_descriptions)}"})
    writer = get_writer(options.output_format)
    chunks = [writer.encode(records)] if records else []
    with open_output(options.review_file) as stream:
        write_chunks(writer, chunks, stream)
    logger.info(f"Wrote {len(records):,} sentences to {options.review_file}.")
