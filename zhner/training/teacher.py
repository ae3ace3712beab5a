"""A teacher's labels for unlabelled text, cached in the student's directory.

The cache is JSON lines: the teacher's checksum, then `[text, [[start, end, type], ...]]` for each text.
It is only appended to, so a stopped run loses at most its last line.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import orjson
from tqdm import tqdm

from zhner.annotation.spans import Sentence, Span
from zhner.inference.tagger import Tagger, convert_to_spans, count_characters
from zhner.modeling.modelfile import resolve_model_path
from zhner.training.job import Splits
from zhner.util.errors import ZhnerError
from zhner.util.files import write_atomically
from zhner.util.parallel import batch_by_size

logger = logging.getLogger(__name__)

CHARS_PER_WRITE = 32_768


def compute_teacher_checksum(teacher_path: str | Path) -> str:
    with open(resolve_model_path(teacher_path), "rb") as file:
        return f"checksum {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


def check_teacher_types(teacher: Tagger, teacher_path: str, splits: Splits) -> None:
    """Text that the teacher labels would teach the student to miss each type that the teacher lacks."""
    if missing_types := sorted(splits.list_train_types() - set(teacher.types)):
        raise ZhnerError(
            f"--teacher={teacher_path} has the types {', '.join(teacher.types)}, but the training data also has "
            f"{', '.join(missing_types)}. Train the teacher on these labels first, as --config_file=distilled does."
        )


def _read_cache(cache_path: Path, header: bytes) -> dict[str, list[Span]]:
    """Also repairs the file: it is left with `header` and its valid lines."""
    data = cache_path.read_bytes() if cache_path.exists() else b""
    spans_by_text, valid_lines = {}, [header]
    for line in data[len(header) :].splitlines(keepends=True) if data.startswith(header) else ():
        try:
            text, spans = orjson.loads(line)
            if line.endswith(b"\n") and all(0 <= start < end <= len(text) for start, end, _ in spans):
                spans_by_text[text] = [Span(*span) for span in spans]
                valid_lines.append(line)
        except (ValueError, TypeError):
            continue
    if (valid_data := b"".join(valid_lines)) != data:
        write_atomically(cache_path, valid_data)
    return spans_by_text


def label_texts(teacher: Tagger, checksum: str, texts: Sequence[str], cache_path: Path) -> list[Sentence]:
    """`texts` with the teacher's entities. Only those that the cache lacks are tagged."""
    if not texts:
        return []
    spans_by_text = _read_cache(cache_path, orjson.dumps({"teacher": checksum}) + b"\n")
    missing = sorted((text for text in texts if text not in spans_by_text), key=len)  # Like lengths batch best.
    total_chars, missing_chars = count_characters(texts), count_characters(missing)
    logger.info(f"The teacher labels {total_chars:,} characters, of which {total_chars - missing_chars:,} are cached.")
    progress = tqdm(desc="Labelling", total=missing_chars, leave=False, disable=None, unit="char", unit_scale=True)
    labelled_chars = 0
    with progress, open(cache_path, "ab") as cache:
        for batch in batch_by_size(missing, len, CHARS_PER_WRITE):
            for text, entities in zip(batch, teacher.tag_many(batch), strict=True):
                spans_by_text[text] = convert_to_spans(entities)
                cache.write(orjson.dumps([text, list(map(tuple, spans_by_text[text]))]) + b"\n")
            cache.flush()
            previous_tenths = 10 * labelled_chars // missing_chars
            labelled_chars += count_characters(batch)
            progress.update(count_characters(batch))
            if 10 * labelled_chars // missing_chars > previous_tenths:
                logger.info(f"Labelled {labelled_chars:,} of {missing_chars:,} characters.")
    return [Sentence(text, spans_by_text[text]) for text in texts]
