"""The tagger's entities and probabilities against enumeration of every legal path.

A legal path is the tags of a set of spans that do not overlap, so the spans are what is enumerated.
"""

import numpy as np
import pytest
from models import build_random_model

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Span
from zhner.inference.tagger import Tagger
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.modeling.decoder import Decoder, ForcedSpans
from zhner.segment import Text

TEXTS = ["张三在北京", "京", "", "北京大学", "你好", "上海北京李", "北京北京", "在北京大学读"]
DICTIONARIES = {  # The terms, and the spans that they force in each text.
    "no dictionary": ({}, {}),
    "known types": (
        {"北京": "LOC", "李": "PER"},
        {
            "张三在北京": [(3, 5, "LOC")],
            "北京大学": [(0, 2, "LOC")],
            "上海北京李": [(2, 4, "LOC"), (4, 5, "PER")],
            "北京北京": [(0, 2, "LOC"), (2, 4, "LOC")],
            "在北京大学读": [(1, 3, "LOC")],
        },
    ),
    "overlaps and a new type": (
        {"京": "NEW", "京大学": "PER", "海北": "NEW"},
        {
            "张三在北京": [(4, 5, "NEW")],
            "京": [(0, 1, "NEW")],
            "北京大学": [(1, 4, "PER")],
            "上海北京李": [(1, 3, "NEW"), (3, 4, "NEW")],
            "北京北京": [(1, 2, "NEW"), (3, 4, "NEW")],
            "在北京大学读": [(2, 5, "PER")],
        },
    ),
}


def iterate_labellings(start, length, types):
    """Every list of spans that lie in order between `start` and `length`."""
    yield []
    for first in range(start, length):
        for end in range(first + 1, length + 1):
            for rest in iterate_labellings(end, length, types):
                yield from ([Span(first, end, entity_type), *rest] for entity_type in types)


def enumerate_paths(model, text, forced):
    """Each labelling that allows the forced spans, and its probability."""
    tagset, logits = model.tagset, np.float64(BilstmNetwork(model).score_characters(Text([text])))
    transitions = model.weights.get("transitions", np.zeros((len(tagset) + 1,) * 2))
    free = [
        spans
        for spans in iterate_labellings(0, len(text), tagset.types)
        if not any(span.start < end and start < span.end for span in spans for start, end, _ in forced)
    ]
    known, totals = [Span(*span) for span in forced if span[2] in tagset.types], []
    for spans in free:
        path = [tagset.ids[tag] for tag in spans_to_tags(len(text), spans + known, tagset.scheme)]
        totals.append(logits[range(len(text)), path].sum() + transitions[[len(tagset), *path][:-1], path].sum())
    return free, np.exp(totals - np.logaddexp.reduce(totals))


def decode_by_enumeration(model, text, forced):
    """The best labelling that has the forced spans: each of its spans, with that span's probability."""
    free, probabilities = enumerate_paths(model, text, forced)
    best = {span: probabilities[[span in spans for spans in free]].sum() for span in free[probabilities.argmax()]}
    return dict(sorted((best | dict.fromkeys(forced, 1.0)).items()))


def assert_enumerated(model, dictionary):
    terms, forced = DICTIONARIES[dictionary]
    results = Tagger(model, scores=True, dictionary=terms, force_dictionary=True).tag_batch(TEXTS)
    for text, entities in zip(TEXTS, results, strict=True):
        expected = decode_by_enumeration(model, text, forced.get(text, []))
        assert [(entity["start"], entity["end"], entity["type"]) for entity in entities] == list(expected), text
        assert [entity["score"] for entity in entities] == pytest.approx(list(expected.values()), abs=1e-4), text
    return sum(map(len, results)) - sum(map(len, forced.values()))


@pytest.mark.parametrize("dictionary", DICTIONARIES)
@pytest.mark.parametrize("scheme", ["iobes", "iob"])
@pytest.mark.parametrize("arch", ["bilstm_crf", "bilstm_softmax"])
def test_entities_and_scores_equal_enumeration(arch, scheme, dictionary):
    models = (build_random_model(arch=arch, tag_schema=scheme, seed=seed, scale=seed) for seed in (1, 2, 3))
    assert sum(assert_enumerated(model, dictionary) for model in models) > 10


@pytest.mark.parametrize("scheme", ["iobes", "iob"])
def test_large_logits(scheme):
    assert assert_enumerated(build_random_model(tag_schema=scheme, scale=20), "no dictionary")


@pytest.mark.parametrize("scheme", ["iobes", "iob"])
@pytest.mark.parametrize("scale", [1, 2000])
def test_uncertainty_equals_enumeration(scheme, scale):
    model = build_random_model(tag_schema=scheme, scale=scale)
    expected = [-np.log(enumerate_paths(model, text, [])[1].max()) for text in TEXTS]
    assert Tagger(model).measure_uncertainty(TEXTS) == pytest.approx(expected, abs=1e-3)


def test_the_probability_of_any_match_equals_enumeration():
    model, texts = build_random_model(), ["你好", "张三在北京"]
    text, decoder = Text(texts), Decoder(model)
    scores = BilstmNetwork(model).score_characters(text)
    decoder.decode(scores, text.lengths, ForcedSpans())
    labellings, probabilities = enumerate_paths(model, texts[1], [])
    expected = [probabilities[[span in spans for spans in labellings]].sum() for span in [(3, 5, "LOC"), (0, 1, "PER")]]
    matches = np.int32([(1, 6, 8), (0, 3, 4), (2, 0, 2)])
    assert decoder.compute_match_probabilities(scores, text.lengths, matches) == pytest.approx([*expected, 1], abs=1e-4)


def test_the_uncertainty_of_a_long_text_is_the_sum_over_its_windows():
    tagger, sentence = Tagger(build_random_model()), "张三在北京大学读书" * 40 + "。"
    short, long, other = tagger.measure_uncertainty([sentence, sentence * 3, "京"])
    assert long == pytest.approx(3 * short) and short > other > 0
    assert tagger.measure_uncertainty([]).shape == (0,)


@pytest.mark.parametrize("scheme", ["iobes", "iob"])
def test_probabilities_are_exact_when_the_scaled_sums_underflow(scheme):
    model = build_random_model(tag_schema=scheme)
    model.weights["logits_bias"][model.tagset.by_position[0][-1]] = 400  # E or I, with which no sentence can start.
    assert assert_enumerated(model, "no dictionary")


@pytest.mark.parametrize("lead", [150, 300, 3000])
def test_an_illegal_tag_with_a_huge_logit_takes_no_probability(lead):
    model = build_random_model(["PER"], tag_schema="iobes", scale=0)
    model.weights["logits_bias"][[model.tagset.ids["S-PER"], model.tagset.ids["E-PER"]]] = 20, lead
    assert Tagger(model, scores=True).tag("京") == [{"word": "京", "start": 0, "end": 1, "type": "PER", "score": 1.0}]


@pytest.mark.parametrize("scheme", ["iobes", "iob"])
def test_201_tags(scheme):
    model = build_random_model([f"T{number}" for number in range(50 if scheme == "iobes" else 100)], tag_schema=scheme)
    assert len(model.tagset) == 201
    expected = decode_by_enumeration(model, "北京", [])
    entities = Tagger(model, scores=True).tag("北京")
    assert entities
    assert {(entity["start"], entity["end"], entity["type"]): entity["score"] for entity in entities} == pytest.approx(
        expected, abs=1e-4
    )
