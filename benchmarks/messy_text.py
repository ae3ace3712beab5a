"""F1 of a saved model on a labelled file whose text is rewritten as it really arrives, and with dictionaries.

    python benchmarks/messy_text.py MODEL LABELLED_FILE

It needs the `opencc` package. Each rewrite turns every character into a string, so the gold spans follow exactly.
"""

from __future__ import annotations

import argparse
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import opencc
import rjieba

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import zhner  # noqa: E402
from zhner.annotation.spans import Sentence, Span  # noqa: E402
from zhner.evaluation.evaluator import evaluate_tagger  # noqa: E402
from zhner.formats import read_corpus  # noqa: E402

Rewrite = Callable[[Sentence], list[tuple[str, str, str]]]  # For each character: a prefix, its new form, a suffix.

RADICALS = {unicodedata.normalize("NFKC", chr(code)): chr(code) for code in range(0x2F00, 0x2FD6)}
FULL_WIDTH = {chr(code): chr(code + 0xFEE0) for code in range(0x21, 0x7F) if chr(code).isalnum()}
HALF_WIDTH = dict(zip("，：；！？（）“”", ',:;!?()""', strict=True))


def convert_script(config_name: str) -> Rewrite:
    converter = opencc.OpenCC(config_name)

    def rewrite(sentence: Sentence) -> list[tuple[str, str, str]]:
        converted = converter.convert(sentence.text)
        return [("", char, "") for char in (converted if len(converted) == len(sentence.text) else sentence.text)]

    return rewrite


def replace_characters(table: Mapping[str, str]) -> Rewrite:
    return lambda sentence: [("", table.get(char, char), "") for char in sentence.text]


def insert_periodically(mark: str, period: int) -> Rewrite:
    return lambda sentence: [("", char, mark * (count % period == 0)) for count, char in enumerate(sentence.text, 1)]


def mark_entities(before: str = "", inside: str = "", after: str = "") -> Rewrite:
    def rewrite(sentence: Sentence) -> list[tuple[str, str, str]]:
        starts, lasts = {span.start for span in sentence.spans}, {span.end - 1 for span in sentence.spans}
        return [
            (before * (index in starts), char, inside * (index in starts) + after * (index in lasts))
            for index, char in enumerate(sentence.text)
        ]

    return rewrite


def separate_words(sentence: Sentence) -> list[tuple[str, str, str]]:
    words = rjieba.cut(sentence.text)
    return [("", char, " " * (count == len(word))) for word in words for count, char in enumerate(word, 1)]


REWRITES = {
    "unchanged": replace_characters({}),
    "traditional characters": convert_script("s2t"),
    "Taiwan's forms": convert_script("s2tw"),
    "Hong Kong's forms": convert_script("s2hk"),
    "full-width letters and digits": replace_characters(FULL_WIDTH),
    "half-width punctuation": replace_characters(HALF_WIDTH),
    "Kangxi radicals, as from a PDF": replace_characters(RADICALS),
    "another middle dot": replace_characters({"·": "•"}),
    "a space after every character": insert_periodically(" ", 1),
    "a space after every word": separate_words,
    "spaces round entities": mark_entities(before=" ", after=" "),
    "a zero-width space in entities": mark_entities(inside="\u200b"),
    "a line feed every 25 characters": insert_periodically("\n", 25),
    "an emoji after entities": mark_entities(after="😀"),
    "HTML tags round entities": mark_entities(before="<b>", after="</b>"),
}


def rewrite_sentence(rewrite: Rewrite, sentence: Sentence) -> Sentence:
    text, indexes = "", []
    for prefix, char, suffix in rewrite(sentence):
        indexes.append(len(text) + len(prefix))
        text += prefix + char + suffix
    return Sentence(text, [Span(indexes[start], indexes[end - 1] + 1, name) for start, end, name in sentence.spans])


def iterate_dictionaries(sentences: Sequence[Sentence]) -> Iterator[tuple[str, dict[str, str]]]:
    """Term lists made of the gold mentions, each with its commonest type."""
    counts = Counter((sentence.text[start:end], name) for sentence in sentences for start, end, name in sentence.spans)
    mentions = [mention for mention, _ in counts.most_common()]
    yield "none", {}
    yield "the 20 commonest place names", dict([mention for mention in mentions if mention[1] == "LOC"][:20])
    yield "every name in the file", dict(reversed(mentions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("labelled_file", type=Path)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    tagger, sentences = (
        zhner.load(arguments.model, threads=arguments.threads),
        read_corpus(arguments.labelled_file).sentences,
    )
    complete = [sentence for sentence in sentences if sentence.text.endswith(tuple("。！？"))]
    print("| the sentences that end with a mark | F1 |\n| --- | --- |")
    for name, rewrite in REWRITES.items():
        rewritten = [rewrite_sentence(rewrite, sentence) for sentence in complete]
        print(f"| {name} | {evaluate_tagger(tagger, rewritten).scores.overall.f1:.2f} |", flush=True)
    print("\n| dictionary | F1 | with --force_dictionary |\n| --- | --- | --- |")
    for name, terms in iterate_dictionaries(sentences):
        taggers = (
            zhner.Tagger(tagger.model, dictionary=terms, force_dictionary=is_forced, threads=arguments.threads)
            for is_forced in (False, True)
        )
        default_f1, forced_f1 = (evaluate_tagger(variant, sentences).scores.overall.f1 for variant in taggers)
        print(f"| {name} | {default_f1:.2f} | {forced_f1:.2f} |", flush=True)


if __name__ == "__main__":
    main()
