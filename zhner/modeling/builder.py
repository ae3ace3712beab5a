"""Training sentences to an untrained model: its normalizer, vocabularies, tag set and chunking rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from zhner.annotation.schemes import TagSet
from zhner.annotation.spans import Sentence, flatten_sentence
from zhner.config.settings import Settings
from zhner.modeling.modelfile import TrainedModel
from zhner.text.chunking import ChunkingRules, chunk_sentences
from zhner.text.features import Encoder, VocabularySources
from zhner.text.normalization import Normalizer, build_unseen_normalizer, fit_full_normalizer
from zhner.util.errors import ZhnerError

MAX_TYPES = 200


def _build_examples(settings: Settings, normalizer: Normalizer, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Only `full` normalizes training text: under `unseen`, the training text defines the characters that are seen."""
    flat = list(map(flatten_sentence, sentences))
    return chunk_sentences(normalizer.normalize_sentences(flat) if settings.normalization == "full" else flat)


def prepare_examples(model: TrainedModel, sentences: Sequence[Sentence]) -> list[Sentence]:
    """`sentences` as the network of `model` reads them in training: with flat spans, normalized, and in chunks."""
    return _build_examples(model.settings, model.normalizer, sentences)


def normalize_characters(model: TrainedModel, chars: Sequence[str]) -> list[str]:
    """The character that training reads for each of `chars`."""
    replacements = model.normalizer.replacements if model.settings.normalization == "full" else {}
    return [replacements.get(char, char) for char in chars]


def _normalize_lexicon(normalizer: Normalizer, lexicon: Mapping[str, str]) -> dict[str, str]:
    """Of terms that become equal, the one that was already in normal form keeps its type, or else the first."""
    normalized: dict[str, str] = {}
    for term, entity_type in zip(normalizer.normalize(list(lexicon)).list_sentences(), lexicon.values(), strict=True):
        if term:
            normalized.setdefault(term, lexicon.get(term, entity_type))
    return normalized


def build_untrained_model(
    settings: Settings,
    sentences: Sequence[Sentence],
    vector_chars: Sequence[str] = (),
    lexicon: Mapping[str, str] | None = None,
    parent: TrainedModel | None = None,
) -> tuple[TrainedModel, list[Sentence]]:
    """A model without weights, and its training examples. It keeps the ids of `parent`, and adds to them."""
    normalizer = Normalizer()
    if settings.normalization == "full":
        normalizer = fit_full_normalizer(sentences, parent.normalizer if parent else None)
    examples = _build_examples(settings, normalizer, sentences)
    labelled_types = sorted({span.type for sentence in examples for span in sentence.spans})
    parent_types = parent.tagset.types if parent else []
    kept_types = [name for name in parent_types if name in labelled_types or not settings.drop_old_types]
    types = list(dict.fromkeys(kept_types + labelled_types))
    if len(types) > MAX_TYPES:
        raise ZhnerError(
            f"the training data has {len(types):,} entity types ({', '.join(types[:5])}, ...), over the limit of "
            f"{MAX_TYPES}. Merge rare types, and use the check command to see how the labels are read."
        )
    lexicon = _normalize_lexicon(normalizer, lexicon or {})
    vector_chars = [normalizer.replacements.get(char, char) for char in vector_chars]
    sources = VocabularySources(
        [sentence.text for sentence in examples], vector_chars, lexicon, normalizer.replacements
    )
    encoder = Encoder.fit(settings, sources, parent.encoder.vocabularies if parent else {})
    if settings.normalization == "unseen":
        normalizer = build_unseen_normalizer(encoder.list_known_characters())
    mentions = (sentence.text[start:end] for sentence in examples for start, end, _ in sentence.spans)
    chunking = (parent.chunking if parent else ChunkingRules()).extend_for_mentions(mentions)
    tagset = TagSet(types, settings.tag_schema)
    return TrainedModel(settings, encoder, tagset, chunking, {}, normalizer=normalizer), examples
