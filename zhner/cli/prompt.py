"""The interactive prompt."""

from __future__ import annotations

from collections.abc import Iterator

from prompt_toolkit import PromptSession, print_formatted_text
from prompt_toolkit.formatted_text import FormattedText

from zhner.inference.tagger import Tagger

_COLORS = ("ansicyan", "ansigreen", "ansimagenta", "ansiyellow", "ansired", "ansiblue")


def _format_entities(tagger: Tagger, text: str) -> Iterator[tuple[str, str]]:
    """(style, text) pairs: the line with its entities coloured, then one line for each."""
    entities, offset = tagger.tag(text), 0
    styles = {entity_type: f"bold {_COLORS[index % len(_COLORS)]}" for index, entity_type in enumerate(tagger.types)}
    for entity in entities:
        yield "", text[offset : entity["start"]]
        yield styles[entity["type"]] + " underline", entity["word"]
        offset = entity["end"]
    yield "", text[offset:] if entities else "(no entities)"
    for entity in entities:
        yield styles[entity["type"]], f"\n  {entity['type']}"
        yield "", f"  {entity['word']}  {entity['start']}-{entity['end']}"
        yield "", f"  {entity['score']:.2f}" if "score" in entity else ""


def run_prompt(tagger: Tagger) -> None:
    print_formatted_text(f"Type a sentence to find {', '.join(tagger.types)}. Ctrl-D exits.")
    session: PromptSession[str] = PromptSession("> ")
    while True:
        try:
            if text := session.prompt():
                print_formatted_text(FormattedText(_format_entities(tagger, text)))
        except (EOFError, KeyboardInterrupt):
            return
