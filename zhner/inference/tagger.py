"""The tagger: text in, entities out. The command line, the server and the evaluator all use it."""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from zhner.annotation.spans import Entity, Span
from zhner.config.options import DEVICES, Options
from zhner.config.settings import MODEL_FILE
from zhner.inference.pipeline import Batching, Pipeline
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.text.terms import read_terms, validate_terms
from zhner.util import hub
from zhner.util.errors import ZhnerError
from zhner.util.parallel import BATCH_CHARS, batch_by_size, count_cores, map_in_order
from zhner.util.textstream import MAX_TEXT_LENGTH

if TYPE_CHECKING:
    from zhner.scoring import Scores

Result = TypeVar("Result")

FilePath = str | os.PathLike[str]
TypeTable = FilePath | Mapping[str, str] | None


def load(
    path: FilePath = "ckpt",
    *,
    scores: bool = False,
    min_score: float = 0.0,
    dictionary: TypeTable = None,
    force_dictionary: bool = False,
    patterns: TypeTable = None,
    encoding: str | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Tagger:
    """Open a model directory, a model file, or `hf://ORG/NAME[@REVISION]`.

    `scores` adds each entity's probability, and `min_score` drops the entities below it. `dictionary` is a file or a
    mapping of terms and their types; `force_dictionary` tags their every occurrence. `patterns` is "common", or a file
    or a mapping of regular expressions and their types. `encoding` is that of those files. `threads` defaults to
    every core. A BERT model runs on a GPU if there is one, unless `device` is "cpu".
    """
    if isinstance(path, str) and path.startswith(hub.PREFIX):
        if not (cached_path := hub.fetch_file(path, [MODEL_FILE])):
            raise ZhnerError(f"{path} has no {MODEL_FILE}. Name a repository that holds a zhner model.")
        path = cached_path
    return Tagger(
        read_model(path),
        scores=scores,
        min_score=min_score,
        dictionary=dictionary,
        force_dictionary=force_dictionary,
        patterns=patterns,
        encoding=encoding,
        threads=threads,
        device=device,
    )


def load_from_options(options: Options) -> Tagger:
    return load(
        options.ckpt_path,
        scores=options.scores,
        min_score=options.min_score,
        dictionary=options.dictionary,
        force_dictionary=options.force_dictionary,
        patterns=options.patterns,
        encoding=options.encoding,
        threads=options.threads,
        device=options.device,
    )


def count_characters(texts: Iterable[str]) -> int:
    return sum(map(len, texts))


def convert_to_spans(entities: Iterable[Entity]) -> list[Span]:
    return [Span(entity["start"], entity["end"], entity["type"]) for entity in entities]


def _validate_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a text must be a str, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise ZhnerError(f"a text of {len(text):,} characters is over the limit of {MAX_TEXT_LENGTH:,}. Split it.")
    return text


def _validate_cell(value: object) -> str:
    """A missing value (None, NaN, or the NA of pandas) is an empty text."""
    if isinstance(value, str):
        return value if len(value) <= MAX_TEXT_LENGTH else _validate_text(value)
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return "" if value is None or is_nan or type(value).__name__ == "NAType" else _validate_text(value)


def _validate_min_score(min_score: float) -> float:
    if not 0 <= min_score <= 1:
        raise ZhnerError(f"min_score={min_score} is out of range. Give a number from 0 to 1.")
    return min_score


def _is_table(value: object) -> bool:
    """Whether `value` is a DataFrame or the like. A pandas Series may answer to `columns` too, through its index."""
    return hasattr(type(value), "columns")


class Tagger:
    """Made by `load`, which documents the options. It is immutable, so threads may share it, and it can be pickled."""

    def __init__(
        self,
        model: TrainedModel,
        *,
        scores: bool = False,
        min_score: float = 0.0,
        dictionary: TypeTable = None,
        force_dictionary: bool = False,
        patterns: TypeTable = None,
        encoding: str | None = None,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        if device not in DEVICES:
            raise ZhnerError(f"device={device!r} is not known. Choose from {', '.join(DEVICES)}.")
        if threads is not None and threads < 1:
            raise ZhnerError(f"threads={threads} is out of range. Give 1 or more, or None for every core.")
        self.model, self.threads = model, threads or count_cores()
        self.scores, self.min_score = scores, _validate_min_score(min_score)
        if isinstance(dictionary, str | os.PathLike):
            terms = read_terms(os.fspath(dictionary), encoding, model.tagset.types)
        else:
            terms = validate_terms({} if dictionary is None else dictionary)
        expressions = {}
        if patterns:
            from zhner.inference.patterns import read_patterns

            expressions = read_patterns(patterns, encoding)
        self._pipeline = Pipeline(model, terms, force_dictionary, expressions, self.threads, device)
        if self._pipeline.is_multithreaded:
            self.threads = 1  # Each network call uses every thread, and Ctrl-C would have to wait for worker threads.
        self._batching = Batching(self.threads)
        # Packed, because the garbage collector would walk a large dict again and again while entities are built.
        self._packed_terms = "\0".join(terms), np.array(list(terms.values()), object)
        self._options = {
            "force_dictionary": force_dictionary,
            "patterns": expressions,
            "threads": threads,
            "device": device,
        }

    @property
    def types(self) -> list[str]:
        """Every entity type that this tagger can return."""
        return list(self._pipeline.types)

    def get_options(self) -> dict[str, Any]:
        """The keywords that rebuild this tagger from its model, with the files already read. They are valid JSON."""
        joined_terms, types = self._packed_terms
        dictionary = dict(zip(joined_terms.split("\0"), types.tolist(), strict=False))
        return self._options | {"dictionary": dictionary, "scores": self.scores, "min_score": self.min_score}

    def with_options(self, *, scores: bool | None = None, min_score: float | None = None) -> Tagger:
        """A tagger that shares this one's model, dictionary and patterns, and costs nothing to make."""
        other = object.__new__(Tagger)
        vars(other).update(vars(self))
        other.scores = self.scores if scores is None else scores
        other.min_score = self.min_score if min_score is None else _validate_min_score(min_score)
        return other

    def with_batch_hook(self, before_batch: Callable[[], None], batch_chars: int = BATCH_CHARS) -> Tagger:
        """A copy that calls `before_batch` before each network call of about `batch_chars` characters.

        If it raises, tagging stops. The hook is not pickled.
        """
        other = self.with_options()
        other._batching = Batching(self.threads, batch_chars, before_batch)
        return other

    def tag(self, text: str) -> list[Entity]:
        """The entities of one text, in order. Offsets count code points."""
        return self.tag_batch([_validate_text(text)])[0]

    def tag_many(self, texts: Iterable[str | float | None]) -> Iterator[list[Entity]]:
        """Each text's entities, in order, on `threads` cores and in constant memory. None and NaN have no entities."""
        return itertools.chain.from_iterable(self._map_batches(self.tag_batch, texts, "tag_many"))

    def tag_batch(self, texts: Sequence[str]) -> list[list[Entity]]:
        """One batch, on the calling thread unless it has a very long text."""
        if not texts:
            return []
        needs_probabilities = bool(self.scores or self.min_score)
        spans, probabilities = self._pipeline.predict(texts, needs_probabilities, self._batching)
        if needs_probabilities:
            probabilities = probabilities.round(4)
            is_kept = probabilities >= self.min_score
            spans, probabilities = spans[is_kept], probabilities[is_kept]
        types = self._pipeline.types
        results: list[list[Entity]] = [[] for _ in texts]
        for index, start, end, type_index in zip(*spans.T.tolist(), strict=True):
            results[index].append(
                {"word": texts[index][start:end], "start": start, "end": end, "type": types[type_index]}
            )
        if self.scores:
            for entity, score in zip(itertools.chain.from_iterable(results), probabilities.tolist(), strict=True):
                entity["score"] = score
        return results

    def measure_uncertainty(self, texts: Iterable[str]) -> np.ndarray:
        """-log P(best path) of each text under the model's CRF, without the dictionary or the patterns."""
        measure_batch = functools.partial(self._pipeline.measure_uncertainty, batching=self._batching)
        return np.concatenate([np.zeros(0), *self._map_batches(measure_batch, texts, "measure_uncertainty")])

    def evaluate(self, data: FilePath | Iterable[FilePath] | Iterable[Mapping[str, Any]], **flags: Any) -> Scores:
        """Score this tagger on labelled files, or on records such as `{"text": ..., "entities": [...]}`.

        `flags` are those that say how a corpus file is read, such as `input_format` and `encoding`.
        """
        from zhner.formats import read_corpora, read_records
        from zhner.scoring import score_sentences

        if isinstance(data, Mapping) or _is_table(data):
            raise TypeError(f"evaluate takes files or a list of records, not a {type(data).__name__}")
        items: list[Any] = [data] if isinstance(data, str | os.PathLike) else list(data)
        if not items:
            raise ZhnerError("evaluate was given no files or records.")
        if all(isinstance(item, str | os.PathLike) for item in items):
            sentences = read_corpora(list(map(os.fspath, items)), Options(**flags), "evaluate").sentences
        else:
            sentences = read_records(items, "data").sentences
        predicted = self.tag_many(sentence.text for sentence in sentences)
        return score_sentences(sentences, list(map(convert_to_spans, predicted)))

    def _map_batches(
        self, function: Callable[[list[str]], Result], texts: Iterable[Any], caller: str
    ) -> Iterator[Result]:
        if isinstance(texts, str):
            raise TypeError(f"{caller} takes an iterable of texts; use tag for one")
        if isinstance(texts, Mapping) or _is_table(texts):
            raise TypeError(
                f"{caller} takes an iterable of texts, and iterating over a {type(texts).__name__} does not give its "
                'texts. Pass one column, as in table["text"], or mapping.values().'
            )
        batches = batch_by_size(map(_validate_cell, texts), len, self._batching.batch_chars)
        return map_in_order(function, batches, self.threads, count_characters)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.model.to_bytes(), self.get_options())


def _unpickle(data: bytes, options: dict[str, Any]) -> Tagger:
    return Tagger(TrainedModel.from_bytes(data, "pickled tagger"), **options)
