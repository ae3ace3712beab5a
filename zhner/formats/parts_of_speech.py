"""Corpora that give every word a part of speech, of which only a few are entity types."""

from __future__ import annotations

from collections.abc import Iterable

from zhner.formats.source import Source

_COMMON_PARTS = frozenset("n v u p w a d r m q c t f vn".split())  # noqa: SIM905
_NAME_PREFIXES = ("nr", "ns", "nt")  # Person, location and organization, in Peking University's tag set.
_COMPOUND_SURNAMES = frozenset(
    "欧阳 司马 上官 诸葛 司徒 皇甫 东方 夏侯 尉迟 公孙 慕容 长孙 宇文 令狐 端木 南宫 西门 澹台 申屠 呼延 闻人 淳于 "  # noqa: SIM905
    "鲜于 钟离 濮阳 轩辕 独孤 司空".split()
)


def has_parts_of_speech(labels: Iterable[str]) -> bool:
    labels = set(labels)
    return len(labels & _COMMON_PARTS) + (not labels.isdisjoint(_NAME_PREFIXES)) > 1


def get_entity_type(label: str) -> str | None:
    """nr, ns or nt for those and their subtypes, such as nrf. LAC's upper-case types, such as PER, are unchanged."""
    if label[:2] in _NAME_PREFIXES:
        return label[:2]
    return label if len(label) > 2 and not label[-1].islower() else None


def is_surname(word: str) -> bool:
    return len(word) == 1 or word in _COMPOUND_SURNAMES


def report_parts_of_speech(source: Source, labels: Iterable[str]) -> None:
    entity_types = sorted({entity_type for label in labels if (entity_type := get_entity_type(label))})
    detail = f"entity types: {', '.join(entity_types) or 'none'}"
    source.problems.add("file{s} of parts of speech, of which only names were read as entities", source.name, detail)
