"""Holding out a dev set from the training sentences."""

from __future__ import annotations

import hashlib
import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Set

from zhner.annotation.spans import Sentence, Span, flatten_sentence
from zhner.text.chunking import chunk_sentence, chunk_sentences
from zhner.util.errors import ZhnerError

HASH_SIZE = 8  # bytes
DEV_SHARE = 0.1
MIN_DOCUMENTS = 50  # Fewer cannot be divided evenly, so their chunks are divided instead.

Split = tuple[list[Sentence], list[Sentence]]  # train, dev


def hash_text(text: str) -> bytes:
    """Ignores whitespace. Model directories store these hashes, so the function is part of their format."""
    return hashlib.blake2b("".join(text.split()).encode(errors="surrogatepass"), digest_size=HASH_SIZE).digest()


def hash_training_texts(sentences: Iterable[Sentence]) -> frozenset[bytes]:
    """The hash of each text and of each of its chunks."""
    return frozenset(hash_text(part.text) for each in sentences for part in (each, *_split_document(each)))


def _split_document(sentence: Sentence) -> Iterator[Sentence]:
    """Its training chunks, each with the nested spans that lie inside it."""
    chunks = list(chunk_sentence(flatten_sentence(sentence)))
    if len(chunks) == 1:
        yield sentence
        return
    chunk_end, remaining = 0, sorted(sentence.spans, reverse=True)
    for chunk in chunks:
        chunk_start, chunk_end, spans = chunk_end, chunk_end + len(chunk.text), []
        while remaining and remaining[-1].start < chunk_end:
            start, end, entity_type = remaining.pop()
            if end <= chunk_end:
                spans.append(Span(start - chunk_start, end - chunk_start, entity_type))
        yield chunk._replace(spans=spans)


def split_dev_set(sentences: list[Sentence], source_name: str, base_text_hashes: Set[bytes] = frozenset()) -> Split:
    """Dev gets one copy of each text whose hash is in the lowest tenth, so added data moves no text between splits.

    A text stays in train if a base model has trained on it, or if train would otherwise lose an entity type.
    """
    if len(sentences) < MIN_DOCUMENTS:
        sentences = list(itertools.chain.from_iterable(map(_split_document, sentences)))
    hashes = [hash_text(sentence.text) for sentence in sentences]
    copies: dict[bytes, list[Sentence]] = {}
    for text_hash, sentence in zip(hashes, sentences, strict=True):
        copies.setdefault(text_hash, []).append(sentence)
    types_by_hash = {
        text_hash: {span.type for sentence in group for span in flatten_sentence(sentence).spans}
        for text_hash, group in copies.items()
    }
    train_counts = Counter(itertools.chain.from_iterable(types_by_hash.values()))  # Texts in train, by type.
    minimum_counts = {entity_type: (count + 1) // 2 for entity_type, count in train_counts.items()}
    dev: dict[bytes, Sentence] = {}
    has_dev_entities = False
    for text_hash in sorted(copies):
        is_dev_hash = int.from_bytes(text_hash) < DEV_SHARE * 256**HASH_SIZE
        if not is_dev_hash and has_dev_entities:
            break
        types, sentence = types_by_hash[text_hash], max(copies[text_hash], key=lambda each: bool(each.spans))
        keeps_types = all(train_counts[entity_type] > minimum_counts[entity_type] for entity_type in types)
        if (is_dev_hash or types) and keeps_types and not _is_known(sentence, base_text_hashes):
            train_counts.subtract(types)
            dev[text_hash], has_dev_entities = sentence, has_dev_entities or bool(types)
    if not has_dev_entities:
        cause = "the last of their types or was trained on by --init_from" if base_text_hashes else "the last of a type"
        raise ZhnerError(
            f"{source_name}: no sentence with entities can be held out, because each has {cause}. "
            "Label more, add --dev_file, or use the check command to see how the labels are read."
        )
    train = [sentence for text_hash, sentence in zip(hashes, sentences, strict=True) if text_hash not in dev]
    return train, [dev[text_hash] for text_hash in copies if text_hash in dev]


def _is_known(sentence: Sentence, text_hashes: Set[bytes]) -> bool:
    return bool(text_hashes) and not hash_training_texts([sentence]).isdisjoint(text_hashes)


def split_format_1_dev_set(sentences: list[Sentence], seed: int) -> Split:
    """The random split with which a format-1 run began, and must resume."""
    if len(sentences) < MIN_DOCUMENTS:
        sentences = chunk_sentences(map(flatten_sentence, sentences))
    labelled = {sentence.text: None for sentence in sentences if sentence.spans}
    unlabelled = {sentence.text: None for sentence in sentences if sentence.text not in labelled}
    rng = random.Random(seed)
    dev_texts = {
        *rng.sample(list(labelled), max(1, round(len(labelled) / 10))),
        *rng.sample(list(unlabelled), round(len(unlabelled) / 10)),
    }
    dev = [sentence for sentence in sentences if sentence.text in dev_texts]
    return [sentence for sentence in sentences if sentence.text not in dev_texts], dev
