"""Short descriptions of the content of training inputs. training.json stores them, so their wording is fixed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from zhner.annotation.spans import Sentence, flatten_sentence
from zhner.modeling.modelfile import TrainedModel
from zhner.text.chunking import chunk_sentences
from zhner.training.job import Splits
from zhner.vectors import Vectors


def fingerprint_bytes(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return f"checksum {digest.hexdigest()[:12]}"


def fingerprint_sentences(sentences: Sequence[Sentence]) -> str | None:
    content = (repr((sentence.text, *map(tuple, sentence.spans))).encode() for sentence in sentences)
    return f"{len(sentences):,} sentences with {fingerprint_bytes(content)}" if sentences else None


def fingerprint_splits(splits: Splits) -> dict[str, str | None]:
    train, dev, test = (list(map(flatten_sentence, split)) for split in (splits.train, splits.dev, splits.test))
    return {
        "train data": fingerprint_sentences(chunk_sentences(train)),
        "dev data": fingerprint_sentences(dev),
        "test data": fingerprint_sentences(test),
        "teacher's texts": fingerprint_sentences([each._replace(spans=()) for each in splits.model_labelled]),
    }


def fingerprint_vectors(vectors: Vectors) -> str:
    """Covers rounded values only: a table reduced by PCA differs in its last digits between machines."""
    statistics = f"{vectors.table[:1, :4].round(3)} {vectors.table.std():.3g}"
    return fingerprint_bytes(["".join(vectors.chars).encode(), statistics.encode()])


def fingerprint_weights(model: TrainedModel) -> str:
    return fingerprint_bytes(np.ascontiguousarray(model.weights[name]).data for name in sorted(model.weights))
