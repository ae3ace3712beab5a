import dataclasses
import re

import numpy as np
import pytest
from models import build_random_model

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Span
from zhner.inference import pipeline
from zhner.inference.tagger import Tagger
from zhner.text.normalization import fit_full_normalizer


class ScriptedNetwork:
    """Gives `margin` to each tag of the leftmost longest occurrences of `names`, and to O elsewhere."""

    def __init__(self, tagset, names, margin):
        self.tagset, self.names, self.margin = tagset, names, margin
        self.pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)")

    def score_characters(self, text):
        spans = [Span(*match.span(), self.names[match[0]]) for match in self.pattern.finditer(text.string)]
        tags = [self.tagset.ids[tag] for tag in spans_to_tags(len(text.codes), spans, self.tagset.scheme)]
        scores = np.full((len(tags), len(self.tagset)), -self.margin, np.float32)
        scores[:, 0] = -self.margin / 2
        scores[range(len(tags)), tags] = 0
        return scores


@pytest.fixture
def build_tagger(monkeypatch):
    """A tagger with full normalization, whose network finds exactly `names` in the normalized text."""

    def build(names=None, normalizer=None, margin=4.0, **options):
        model = build_random_model(("PER", "LOC", "ORG"), arch="bilstm_softmax", texts=["中日北京"])
        monkeypatch.setattr(pipeline, "_load_network", lambda *_: ScriptedNetwork(model.tagset, names or {}, margin))
        return Tagger(dataclasses.replace(model, normalizer=normalizer or fit_full_normalizer([])), **options)

    return build


@pytest.fixture
def find_words(build_tagger):
    """The entities of `text`, as `word/TYPE`."""

    def find(text, names=None, **options):
        return [f"{entity['word']}/{entity['type']}" for entity in build_tagger(names, **options).tag(text)]

    return find
