"""Evaluations built from given spans, with no model."""

from zhner.annotation.spans import Sentence, Span
from zhner.evaluation.evaluator import Evaluation
from zhner.scoring import score_sentences


def build_evaluation(*cases):
    """Each case is a text, its gold (start, end, type) and its predicted (start, end, type, score)."""
    sentences = [
        Sentence(text, [Span(*span) for span in gold], f"directory/file.txt:{line_number}")
        for line_number, (text, gold, _) in enumerate(cases, 1)
    ]
    entities = [
        [
            {"word": text[start:end], "start": start, "end": end, "type": entity_type, "score": score}
            for start, end, entity_type, score in predicted
        ]
        for text, _, predicted in cases
    ]
    spans = [[Span(*entity[:3]) for entity in predicted] for _, _, predicted in cases]
    return Evaluation(sentences, entities, spans, score_sentences(sentences, spans))


EVERY_CATEGORY = build_evaluation(
    ("张三住在北京", [(0, 2, "PER"), (4, 6, "LOC")], [(4, 6, "LOC", 0.99)]),
    ("今天下雨", [], [(0, 2, "PER", 0.0)]),
    ("他在北京大学读书", [(2, 6, "ORG")], [(2, 4, "LOC", 0.7), (4, 6, "ORG", 0.4)]),
    ("华为发布手机", [(0, 2, "ORG")], [(0, 2, "PER", 0.9)]),
)
