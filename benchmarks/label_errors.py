"""Corrupt a share of a corpus's entities, and count the corrupted ones among the first that `check --folds` lists.

    python benchmarks/label_errors.py CORPUS_FILE [--share 0.05] [--folds 5] [--seed 1] [--arch crf] [--threads N]

An entity is corrupted in one of three equally likely ways: it gets another type, it is deleted, or one of its
boundaries moves by a character.
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from zhner.annotation.spans import Sentence, Span, flatten_sentence
from zhner.formats import read_corpus
from zhner.training.label_errors import DEFAULT_ARCHITECTURE, find_label_errors

CUTOFFS = (100, 300, 500)


def list_corruptions(sentence: Sentence, span: Span, types: list[str]) -> dict[str, list[list[Span]]]:
    """The possible replacements of `span`, by method. A moved boundary never overlaps another label."""
    start, end, entity_type = span
    others = [each for each in sentence.spans if each != span]
    moved = [
        [Span(new_start, new_end, entity_type)]
        for new_start, new_end in ((start - 1, end), (start + 1, end), (start, end - 1), (start, end + 1))
        if 0 <= new_start < new_end <= len(sentence.text)
        and all(each.end <= new_start or new_end <= each.start for each in others)
    ]
    retyped = [[Span(start, end, each)] for each in types if each != entity_type]
    replacements: dict[str, list[list[Span]]] = {"type": retyped, "deletion": [[]], "boundary": moved}
    return {method: each for method, each in replacements.items() if each}


def corrupt_sentences(sentences: list[Sentence], share: float, seed: int) -> dict[int, list[tuple[Span, str]]]:
    """Modify `sentences` in place. The result has each corrupted sentence's original spans, with the methods."""
    rng, types = random.Random(seed), sorted({span.type for sentence in sentences for span in sentence.spans})
    entities = [(index, span) for index, sentence in enumerate(sentences) for span in sentence.spans]
    corruptions: dict[int, list[tuple[Span, str]]] = {}
    for index, span in rng.sample(entities, round(share * len(entities))):
        method, replacements = rng.choice(list(list_corruptions(sentences[index], span, types).items()))
        spans = [each for each in sentences[index].spans if each != span] + rng.choice(replacements)
        sentences[index] = sentences[index]._replace(spans=sorted(spans))
        corruptions.setdefault(index, []).append((span, method))
    return corruptions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus_file", metavar="CORPUS_FILE")
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--arch", default=DEFAULT_ARCHITECTURE)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    sentences = list(map(flatten_sentence, read_corpus(arguments.corpus_file).sentences))
    corruptions = corrupt_sentences(sentences, arguments.share, arguments.seed)
    config = {"arch": arguments.arch, "seed": arguments.seed}
    methods = []  # For each dispute, the method of a corruption that it overlaps, or None.
    for dispute in find_label_errors(sentences, arguments.folds, config, arguments.threads):
        spans = [*dispute.labelled, *dispute.predicted]
        overlapping = (
            method
            for original, method in corruptions.get(dispute.sentence_index, ())
            if any(each.start < original.end and original.start < each.end for each in spans)
        )
        methods.append(next(overlapping, None))
    print(f"{sum(map(len, corruptions.values())):,} entities corrupted, {len(methods):,} disputes.\n")
    print("| first listed | corrupted | type | deletion | boundary |\n| --- | --- | --- | --- | --- |")
    for cutoff in CUTOFFS:
        counts = Counter(filter(None, methods[:cutoff]))
        print(f"| {cutoff} | {counts.total()} | {counts['type']} | {counts['deletion']} | {counts['boundary']} |")


if __name__ == "__main__":
    main()
