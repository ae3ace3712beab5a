"""Sentences to the batches of each training epoch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zhner.annotation.spans import Sentence, Span
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text
from zhner.util.parallel import batch_by_size, map_in_order


class Batch(NamedTuple):
    """Padding repeats a sentence's last character, so it uses no embedding row of its own."""

    ids: np.ndarray  # [B, T, F]
    targets: np.ndarray  # [B, T]
    lengths: np.ndarray  # [B]


class EncodedSentences(NamedTuple):
    """Sentence s is rows starts[s] to starts[s] + lengths[s]."""

    ids: np.ndarray  # [N, F]
    targets: np.ndarray  # [N]
    starts: np.ndarray
    lengths: np.ndarray

    def build_batch(self, indexes: np.ndarray) -> Batch:
        lengths = self.lengths[indexes]
        steps = np.minimum(np.arange(lengths.max(initial=1)), lengths[:, None] - 1)
        rows = self.starts[indexes, None] + steps
        return Batch(self.ids.take(rows, 0), self.targets.take(rows), lengths)

    def bucket_by_length(self, size: int, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """Indexes of sentences of similar length, longest first. `rng` jitters the lengths, so that buckets vary."""
        keys = self.lengths if rng is None else self.lengths * rng.uniform(0.9, 1.1, len(self.lengths))
        order = np.argsort(-keys, kind="stable")
        return [order[first : first + size] for first in range(0, len(order), size)]


def encode_sentences(sentences: Sequence[Sentence], model: TrainedModel, threads: int) -> EncodedSentences:
    chunks = batch_by_size((sentence.text for sentence in sentences), len, 8192)
    parts = list(map_in_order(lambda texts: model.encoder.encode(Text([*texts, ""])).T, chunks, threads, len))
    lengths = np.array([len(sentence.text) for sentence in sentences], np.int32)
    starts = np.cumsum(lengths + 1) - lengths - 1
    targets = np.zeros(sum(map(len, parts)), np.int32)
    for start, (text, spans, _) in zip(starts.tolist(), sentences, strict=True):
        if spans:
            targets[start : start + len(text)] = model.tagset.encode_spans(len(text), spans)
    return EncodedSentences(np.ascontiguousarray(np.concatenate(parts)), targets, starts, lengths)


class TrainingData:
    """The training sentences, with new noise and new batches for each epoch."""

    def __init__(self, sentences: Sequence[Sentence], model: TrainedModel, threads: int) -> None:
        self._sentences, self._model, self._threads = sentences, model, threads
        self._encoded = encode_sentences(sentences, model, threads)
        mentions = defaultdict(list)
        for sentence in sentences:
            for start, end, entity_type in sentence.spans:
                mentions[entity_type].append(sentence.text[start:end])
        self._mentions = {entity_type: list(dict.fromkeys(words)) for entity_type, words in mentions.items()}
        self._labelled = np.flatnonzero([bool(sentence.spans) for sentence in sentences])
        counts, rate = np.bincount(self._encoded.ids[:, 0]), model.settings.unknown_rate
        self._mask_probability = (rate / (rate + (1 - rate) * np.maximum(counts, 1))).astype(np.float32)
        self.steps = -(-len(sentences) // model.settings.batch_size)

    def iterate_batches(self, epoch_number: int, shard_count: int) -> Iterator[list[Batch]]:
        """Each step's batch, divided into `shard_count` parts. It depends on the seed and the epoch's number alone."""
        settings = self._model.settings
        rng = np.random.default_rng([settings.seed, epoch_number])
        data = self._swap_sampled_mentions(rng)
        chars = data.ids[:, 0]
        chars[rng.random(len(chars), np.float32) < self._mask_probability[chars]] = 0
        if settings.word_dropout:
            words = self._model.encoder.find_word_starts(data.ids).cumsum()
            chars[(rng.random(words[-1] + 1, np.float32) < settings.word_dropout)[words]] = 0
        for columns in self._model.encoder.rows if settings.feature_dropout else ():
            data.ids[rng.random(len(chars), np.float32) < settings.feature_dropout, columns] = 0
        buckets = data.bucket_by_length(settings.batch_size, rng if settings.redraw_batches else None)
        for index in rng.permutation(len(buckets)):
            yield [data.build_batch(buckets[index][shard::shard_count]) for shard in range(shard_count)]

    def _swap_sampled_mentions(self, rng: np.random.Generator) -> EncodedSentences:
        """A copy of the data in which some sentences have other mentions, segmented anew."""
        base = self._encoded
        swapped_indexes = self._labelled[rng.random(len(self._labelled)) < self._model.settings.swap_rate]
        if not len(swapped_indexes):
            return base._replace(ids=base.ids.copy())
        sentences = [self._sentences[index] for index in swapped_indexes]
        random_numbers = iter(rng.integers(1 << 30, size=sum(len(sentence.spans) for sentence in sentences)).tolist())
        new = encode_sentences(
            [self._swap_mentions(sentence, random_numbers) for sentence in sentences], self._model, self._threads
        )
        starts, lengths = base.starts.copy(), base.lengths.copy()
        starts[swapped_indexes], lengths[swapped_indexes] = new.starts + len(base.ids), new.lengths
        return EncodedSentences(
            np.concatenate([base.ids, new.ids]), np.concatenate([base.targets, new.targets]), starts, lengths
        )

    def _swap_mentions(self, sentence: Sentence, random_numbers: Iterator[int]) -> Sentence:
        text, spans, copied = "", [], 0
        for start, end, entity_type in sentence.spans:
            text += sentence.text[copied:start]
            mention = self._mentions[entity_type][next(random_numbers) % len(self._mentions[entity_type])]
            spans.append(Span(len(text), len(text) + len(mention), entity_type))
            text, copied = text + mention, end
        return Sentence(text + sentence.text[copied:], spans)
