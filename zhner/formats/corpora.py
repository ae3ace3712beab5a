"""Paths, globs and directories to one corpus, and the policy for records that cannot be read."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from zhner.annotation.spans import Sentence
from zhner.config.options import Options
from zhner.formats import standoff, tag_lists
from zhner.formats.conventions import parse_offsets_flag
from zhner.formats.json_values import convert_to_records, number_records
from zhner.formats.offsets import SpanCorpus, resolve_offsets
from zhner.formats.readers import READERS, select_reader
from zhner.formats.records import parse_records
from zhner.formats.sentence_tables import is_binary_table
from zhner.formats.source import ExtraFields, ParsedCorpus, ReadContext, Record, RecordError, Source
from zhner.util.diagnostics import WarningCollector, format_locations, quote_value
from zhner.util.errors import ZhnerError
from zhner.util.files import expand_paths

logger = logging.getLogger(__name__)

Purpose = Literal["train", "evaluate", "convert", "check"]

MAX_REJECTED_SHARE = 0.01  # Training stops above this, since more suggests that the file was misread.
_MAX_REJECTED_LOCATIONS = 20
_MAX_PARALLEL_DISTANCE = 100  # In the list of files, between sentences and their tags.
_AUXILIARY_NAME = re.compile(r"(?:readme|licen[cs]e)(?:\W.*)?|.*\.conf", re.IGNORECASE)  # brat has annotation.conf.


class Corpus(NamedTuple):
    """`format` has the key in READERS of each format read. `scheme` is None for files of spans.

    `extra_fields` has one item for each sentence. `error_count` counts the unreadable records and files left out.
    """

    sentences: list[Sentence]
    format: str
    scheme: str | None
    problems: WarningCollector
    extra_fields: Sequence[ExtraFields] = ()
    error_count: int = 0


def read_corpus(path: str | Path, input_format: str | None = None, encoding: str | None = None) -> Corpus:
    """Read a file, glob or directory. Any unreadable record is an error; other problems are logged."""
    return read_corpora([str(path)], Options(input_format=input_format, encoding=encoding), "convert")


@contextlib.contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Reading allocates millions of objects and no cycles, so the collector's scans would only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def read_corpora(paths: Sequence[str], options: Options, purpose: Purpose) -> Corpus:
    """The values of one repeated flag, in order. Problems are logged, except for `check`, which reports them."""
    if options.input_format and options.input_format not in READERS:
        raise ZhnerError(
            f"--input_format={options.input_format} is not a corpus format. Choose from {', '.join(READERS)}."
        )
    if options.offsets:
        parse_offsets_flag(options.offsets)
    problems, matched_flags = WarningCollector(), set[str]()
    contexts = [ReadContext(str(path), options, problems, matched_flags) for path in paths]
    source_lists = [_list_sources(context) for context in contexts]
    tag_source_by_text = _pair_parallel_files([source for sources in source_lists for source in sources])
    tag_sources, results = set(tag_source_by_text.values()), []
    for context, sources in zip(contexts, source_lists, strict=True):
        if not (sources := [source for source in sources if source not in tag_sources]):
            continue
        try:
            results.append((context, _read_sources(sources, tag_source_by_text, context, purpose)))
        except ZhnerError as error:
            if purpose != "check":
                raise
            problems.errors.append(str(error))
    return _combine_results(results, problems, purpose)


def read_records(records: Iterable[Record], source_name: str, purpose: Purpose = "evaluate") -> Corpus:
    """Read in-memory records in any JSON layout. `source_name` identifies them in messages."""
    context = ReadContext(source_name, Options(), WarningCollector(), set())
    source = Source(Path(source_name), context)
    parsed = parse_records(
        source, convert_to_records(number_records(map(_convert_to_json_types, records), source_name), source)
    )
    return _combine_results([(context, list(_resolve_all([(source, parsed)], context)))], context.problems, purpose)


def _convert_to_json_types(value: object) -> object:
    """Python code also has tuples, and NumPy's integers and arrays."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _convert_to_json_types(item) for key, item in value.items()}
    return list(map(_convert_to_json_types, value)) if isinstance(value, list | tuple) else value


def _list_sources(context: ReadContext) -> list[Source]:
    """The text of a standoff pair stands for its annotation file. A directory's README is not a corpus."""
    paths = expand_paths([context.name])
    if paths != [Path(context.name)]:
        paths = [path for path in paths if not _AUXILIARY_NAME.fullmatch(path.name)]
    if not paths:
        raise ZhnerError(f"{context.name} holds no corpus files. Check the path.")
    return [
        Source(path, context) for path in dict.fromkeys(standoff.find_annotation_path(path) or path for path in paths)
    ]


def _pair_parallel_files(sources: Sequence[Source]) -> dict[Source, Source]:
    """The file of tags of each file of sentences: the nearest one whose lines have the same lengths."""
    if len(sources) < 2:
        return {}
    is_tag_file = {}
    for source in sources:
        with contextlib.suppress(ZhnerError):  # Reading the file reports the error.
            if not is_binary_table(source):
                is_tag_file[source] = tag_lists.is_tag_file(source)
                source.release_content()
    pairs: dict[Source, Source] = {}
    for tag_index, tag_source in enumerate(sources):
        if not is_tag_file.get(tag_source):
            continue
        first_index = max(0, tag_index - _MAX_PARALLEL_DISTANCE)
        ranks = {
            source: (tag_lists.count_parallel_lines(source, tag_source), -abs(index - tag_index))
            for index, source in enumerate(sources[first_index : tag_index + _MAX_PARALLEL_DISTANCE], first_index)
            if is_tag_file.get(source) is False and source not in pairs
        }
        best = max(ranks, key=ranks.__getitem__, default=None)
        if best and 2 * ranks[best][0] >= len(tag_source.head):
            pairs[best] = tag_source
    return pairs


def _read_sources(
    sources: Sequence[Source], tag_source_by_text: dict[Source, Source], context: ReadContext, purpose: Purpose
) -> list[ParsedCorpus]:
    standoff_directories = {
        source.path.parent for source in sources if source.path.suffix == ".ann" or standoff.is_ccks_table(source)
    }
    results = []
    for source in sources:
        rejected_count = len(context.rejected)
        try:
            tag_source = tag_source_by_text.get(source)
            parsed = tag_lists.read_parallel_files(source, tag_source) if tag_source else select_reader(source)(source)
        except ZhnerError as error:
            if purpose != "check":
                raise
            context.problems.errors.append(str(error))
            continue
        finally:
            source.release_content()
        is_unread = isinstance(parsed, ParsedCorpus) and not parsed.sentences
        if is_unread and source.path.suffix == ".txt" and source.path.parent in standoff_directories:
            del context.rejected[rejected_count:]
            context.problems.add("text{s} left out, having no annotation file", source.name)
        else:
            results.append((source, parsed))
    return list(_resolve_all(results, context))


def _resolve_all(
    results: Sequence[tuple[Source, ParsedCorpus | SpanCorpus]], context: ReadContext
) -> Iterator[ParsedCorpus]:
    """Consecutive files of one document each share one offset convention."""

    def get_group_key(result: tuple[Source, ParsedCorpus | SpanCorpus]) -> object:
        source, parsed = result
        return (parsed.format, parsed.rules) if isinstance(parsed, SpanCorpus) and len(parsed.documents) < 2 else source

    for _, group in groupby(results, get_group_key):
        sources, corpora = zip(*group, strict=True)
        if isinstance(corpora[0], SpanCorpus):
            merged = corpora[0]._replace(documents=[document for corpus in corpora for document in corpus.documents])
            # The copy has the name that messages give, and shares the lists of problems.
            yield resolve_offsets(
                merged, context if len(sources) > 1 else dataclasses.replace(context, name=sources[0].name)
            )
        else:
            yield corpora[0]


def _combine_results(
    results: Sequence[tuple[ReadContext, list[ParsedCorpus]]], problems: WarningCollector, purpose: Purpose
) -> Corpus:
    error_count = len(problems.errors) + sum(len(context.rejected) for context, _ in results)
    if results:
        _check_flags_matched(results[0][0], ", ".join(context.name for context, _ in results), purpose)
    for context, corpora in results:
        if not corpora and problems.errors:  # `check` has recorded why each file was unreadable.
            continue
        _apply_error_policy(context, sum(len(corpus.sentences) for corpus in corpora), purpose)
        if any(corpus.sentences for corpus in corpora) and not any(
            sentence.spans for corpus in corpora for sentence in corpus.sentences
        ):
            problems.add("file{s} with no entities, which cannot give an F1", context.name)
    corpora = [corpus for _, each in results for corpus in each if corpus.sentences]
    if not corpora:
        raise ZhnerError("\n".join(problems.errors) or "no corpus file was given.")
    sentences = [sentence for corpus in corpora for sentence in corpus.sentences]
    _check_type_names(sentences, problems)
    if purpose != "check":
        problems.log_warnings(logger)
    return Corpus(
        sentences,
        ", ".join(dict.fromkeys(corpus.format for corpus in corpora)),
        ", ".join(dict.fromkeys(corpus.scheme for corpus in corpora if corpus.scheme)) or None,
        problems,
        [fields for corpus in corpora for fields in corpus.extra_fields or [ExtraFields()] * len(corpus.sentences)],
        error_count,
    )


def _check_flags_matched(context: ReadContext, name: str, purpose: Purpose) -> None:
    """In training, one of these flags may be meant for the files of another split."""
    for flag in ("text_column", "label_column"):
        if (value := getattr(context.options, flag)) and flag not in context.matched_flags:
            if purpose != "train":
                raise ZhnerError(
                    f"{name} has no column or field for --{flag}={value}. Give its name, or its number counted from 1."
                )
            context.problems.add(f"input{{s}} with no column for --{flag}={value}, whose columns were detected", name)


def _apply_error_policy(context: ReadContext, sentence_count: int, purpose: Purpose) -> None:
    rejected, problems = sorted(context.rejected, key=_get_sort_key), context.problems
    if purpose == "check" and sentence_count:
        problems.errors += [str(error) for errors in rejected for error in errors]
        return
    if not sentence_count:
        reasons = "".join(f" {line}." for line in problems.format_summary() if context.name in line)
        message = f"{context.name}: no sentences.{reasons} Name a file that holds labelled text."
        if rejected:
            errors = [str(error) for errors in rejected for error in errors]
            message = "\n".join(errors[:_MAX_REJECTED_LOCATIONS]) if purpose == "check" else errors[0]
        if purpose != "check":
            raise ZhnerError(message)
        problems.errors.append(message)
    elif rejected:
        record_count = sentence_count + len(rejected)
        is_tolerable = purpose == "train" and len(rejected) <= MAX_REJECTED_SHARE * record_count
        if not (is_tolerable or context.options.skip_bad_records):
            raise ZhnerError(
                f"{rejected[0][0]} Unreadable records: {len(rejected):,} of {record_count:,}. "
                "The check command lists them all, and --skip_bad_records leaves them out."
            )
        locations = format_locations([errors[0].location for errors in rejected], _MAX_REJECTED_LOCATIONS)
        logger.warning(
            f"{len(rejected):,} of {record_count:,} records left out as unreadable: {locations}. "
            f"The first: {rejected[0][0]}"
        )


def _get_sort_key(errors: Sequence[RecordError]) -> list[str]:
    """File order, since errors are found in several passes."""
    return [part.zfill(12) for part in re.split(r"(\d+)", errors[0].location)]


def _check_type_names(sentences: Sequence[Sentence], problems: WarningCollector) -> None:
    first_location: dict[str, str] = {}
    for sentence in sentences:
        for span in sentence.spans:
            first_location.setdefault(span.type, sentence.place)
    type_by_letters: dict[str, str] = {}
    for entity_type, location in first_location.items():
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", entity_type).casefold()))
        if (other := type_by_letters.setdefault(letters or entity_type, entity_type)) != entity_type:
            detail = f"{quote_value(entity_type)}, {quote_value(other)}"
            problems.add("type{s} spelled almost like another, kept apart", location, detail)
        if entity_type.startswith("I-") and f"B-{entity_type[2:]}" in first_location:
            problems.add("type{s} spelled like a tag; a span's type has no B- or I- prefix", location, entity_type)
