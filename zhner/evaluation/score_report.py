"""Scores as the CoNLL-2000 Perl script prints them."""

from __future__ import annotations

import re

from zhner.scoring import Counts, Scores

_LATEX_SPECIAL = re.compile(r"[\\{}$&#^_%~]")
_LATEX_COMMANDS = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}


def format_report(scores: Scores) -> str:
    gold, predicted, correct = scores.overall
    lines = [f"processed {scores.tokens} tokens with {gold} phrases; found: {predicted} phrases; correct: {correct}."]
    if scores.tokens:
        lines.append(f"accuracy: {scores.accuracy:6.2f}%; {_format_measures(scores.overall)}")
    for entity_type, counts in scores.by_type.items():
        lines.append(f"{_build_padding(entity_type, 17)}{entity_type}: {_format_measures(counts)}  {counts.found}")
    return "\n".join(lines) + "\n"


def format_latex_report(scores: Scores) -> str:
    """The rows of a table. Unlike the Perl script, this escapes special characters in a type's name."""
    header = r"        & Precision &  Recall  & F$_{\beta=1} \\\hline"
    rows = "".join(f"\n{_format_latex_row(name, counts)}" for name, counts in scores.by_type.items())
    return f"{header}{rows}\\hline\n{_format_latex_row('Overall', scores.overall)}\\hline\n"


def _build_padding(text: str, width: int) -> str:
    """Perl pads to a number of bytes."""
    return " " * (width - len(text.encode()))


def _format_measures(counts: Counts) -> str:
    return f"precision: {counts.precision:6.2f}%; recall: {counts.recall:6.2f}%; FB1: {counts.f1:6.2f}"


def _format_latex_row(name: str, counts: Counts) -> str:
    name = _LATEX_SPECIAL.sub(lambda match: _LATEX_COMMANDS.get(match[0], f"\\{match[0]}"), name)
    return (
        rf"{name}{_build_padding(name, 7)} &  {counts.precision:6.2f}\% & {counts.recall:6.2f}\% & {counts.f1:6.2f} \\"
    )
