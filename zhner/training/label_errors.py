"""Likely label errors: the labels that a model trained on the other sentences most confidently disputes."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from zhner.annotation.spans import Entity, Sentence, Span, flatten_sentence
from zhner.config.merging import Config
from zhner.config.settings import Settings
from zhner.inference.tagger import Tagger
from zhner.training.temporary_model import train_temporary_model
from zhner.util.errors import ZhnerError

DEFAULT_ARCHITECTURE = "crf"  # It needs no TensorFlow.
_CONTEXT_LENGTH = 64  # characters on each side of a label that the model does not find


class Dispute(NamedTuple):
    """Overlapping `labelled` and `predicted` spans that differ. Either may be empty.

    `confidence` is a lower bound on the model's probability that the labels are wrong.
    """

    confidence: float
    sentence_index: int
    labelled: list[Span]
    predicted: list[Span]


def find_label_errors(
    sentences: Sequence[Sentence], fold_count: int, config: Config, threads: int | None
) -> list[Dispute]:
    """Every dispute, the most confident first. `config` holds the training flags."""
    folds = assign_folds(sentences, fold_count, config.get("seed", Settings.seed))
    config, disputes = {"arch": DEFAULT_ARCHITECTURE, **config}, []
    for fold in tqdm(range(fold_count), "Cross-validating", leave=False, disable=None, unit="fold"):
        training_set = [each for each, own_fold in zip(sentences, folds, strict=True) if own_fold != fold and each.text]
        tagger = Tagger(train_temporary_model(config, training_set, threads), scores=True, threads=threads)
        indexes = [index for index, own_fold in enumerate(folds) if own_fold == fold]
        disputes += find_disputes(tagger, sentences, indexes)
    return sorted(disputes, key=lambda dispute: (-dispute.confidence, dispute.sentence_index))


def assign_folds(sentences: Sequence[Sentence], fold_count: int, seed: int) -> list[int]:
    """Each sentence's fold. Copies of a text share a fold, and the texts with entities are spread evenly."""
    labelled_texts = list({sentence.text: None for sentence in sentences if sentence.spans})
    if len(labelled_texts) < fold_count:
        raise ZhnerError(
            f"--folds={fold_count} needs that many different sentences with entities, but the corpus has "
            f"{len(labelled_texts)}. Label more, or lower --folds."
        )
    random.Random(seed).shuffle(labelled_texts)
    texts = dict.fromkeys([*labelled_texts, *(sentence.text for sentence in sentences)])
    fold_by_text = {text: index % fold_count for index, text in enumerate(texts)}
    return [fold_by_text[sentence.text] for sentence in sentences]


def find_disputes(tagger: Tagger, sentences: Sequence[Sentence], indexes: Sequence[int]) -> list[Dispute]:
    """The disputes in the sentences at `indexes`. `tagger` gives scores.

    Where it predicts nothing, the confidence is the probability of its best tag sequence around the label.
    """
    disputes, undetected, contexts = [], [], []
    for index, entities in zip(indexes, tagger.tag_many(sentences[index].text for index in indexes), strict=True):
        for labelled, scores in _group_differences(sentences[index], entities):
            dispute = Dispute(max(scores.values(), default=0.0), index, labelled, list(scores))
            if scores:
                disputes.append(dispute)
            else:
                start, end, _ = labelled[0]
                undetected.append(dispute)
                contexts.append(sentences[index].text[max(0, start - _CONTEXT_LENGTH) : end + _CONTEXT_LENGTH])
    probabilities = np.exp(-tagger.measure_uncertainty(contexts)).tolist()
    return disputes + [each._replace(confidence=value) for each, value in zip(undetected, probabilities, strict=True)]


def _group_differences(sentence: Sentence, entities: list[Entity]) -> Iterator[tuple[list[Span], dict[Span, float]]]:
    """Each run of overlapping labels and predictions that differ: the labels, and each prediction's score.

    The model predicts no nested entities, so a label is disputed only if it is outermost and none in it is predicted.
    """
    scores = {Span(each["start"], each["end"], each["type"]): each["score"] for each in entities}
    all_labels = set(sentence.spans)
    group: list[Span] = []
    group_end = 0
    for span in [*sorted(set(flatten_sentence(sentence).spans) ^ scores.keys()), None]:
        if group and (span is None or span.start >= group_end):
            predicted = {each: scores[each] for each in group if each in scores}
            if all_labels.isdisjoint(predicted):
                yield [each for each in group if each not in scores], predicted
            group = []
        if span:
            group.append(span)
            group_end = max(group_end, span.end)
