"""The names that corpora give to the columns and JSON fields of each role, in order of preference."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from zhner.formats.source import Source

_SEPARATORS = re.compile(r"[\W_]")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """`start_idx`, `startIdx` and `Start Idx` are one name."""
    return _SEPARATORS.sub("", name.lower())


def _split_names(names: str) -> tuple[str, ...]:
    return tuple(map(normalize_name, names.split()))


TEXT = _split_names(
    "originalText text content context sentence data raw_text sent text_a input source passage 文本 句子 内容 正文 原文"
)
TOKENS = _split_names("tokens words chars characters token word char character form 字 字符 汉字 词 词语 单词")
TAGS = _split_names("ner_tags ner_tag ner tags tag labels label bio bio_anno iob bio_tags target 标签 标注 标记")
LABELS = (
    *_split_names("entities label labels spans annotations entity_list entity_mentions mentions ents result_list"),
    *TAGS,
    *_split_names("mention_data annotation output 实体"),
)
SENTENCE_ID = _split_names("sentence_id sent_id sentence_idx sentence_no sentence sid 句子编号 句子序号 句子id")
DOCUMENT_ID = _split_names("doc_id document_id text_id 文档编号")

START = _split_names(
    "start start_offset start_idx start_pos start_index start_position start_char char_start span_start entity_start "
    "begin begin_offset begin_idx begin_pos from offset 起始位置 开始位置 起始 开始"
)
END = _split_names(
    "end end_offset end_idx end_pos end_index end_position end_char char_end span_end entity_end stop to 结束位置 结束"
)
POSITION = _split_names("entity_index index indexes indices span char_span offset offsets pos position positions loc")
TYPE = _split_names(
    "type label label_type entity_type entity_label ent_type entity_group tag category class labels prompt query "
    "实体类型 实体类别 类型 类别 标签"
)
WORD = _split_names("word entity text mention entity_text entity_name name span surface value 实体 实体名称 实体名")


@lru_cache(maxsize=4096)
def _rank_keys(keys: tuple[str, ...], role: tuple[str, ...]) -> tuple[str, ...]:
    known_keys = (key for key in keys if normalize_name(key) in role)
    return tuple(sorted(known_keys, key=lambda key: role.index(normalize_name(key))))


def rank_keys(keys: Iterable[str], role: tuple[str, ...]) -> list[str]:
    """Those of `keys` that are names of `role`, the preferred one first."""
    return list(_rank_keys(tuple(keys), role))


def find_key(keys: Iterable[str], role: tuple[str, ...]) -> str | None:
    return next(iter(rank_keys(keys, role)), None)


def has_flagged_name(source: Source, cells: Iterable[str]) -> bool:
    """Whether one of `cells` is the name that --text_column or --label_column gives."""
    values = source.options.text_column, source.options.label_column
    return not {value.casefold() for value in values if value and not value.isdigit()}.isdisjoint(
        map(str.casefold, cells)
    )


def find_flagged_column(
    source: Source, flag: Literal["text_column", "label_column"], names: Sequence[str]
) -> int | None:
    """The index of the column that `flag` gives by name, or by number counted from 1."""
    value = getattr(source.options, flag)
    if not value:
        return None
    folded_names = [name.strip().casefold() for name in names]
    if value in names:
        index = names.index(value)
    elif value.strip().casefold() in folded_names:
        index = folded_names.index(value.strip().casefold())
    elif value in map(str, range(1, len(names) + 1)):
        index = int(value) - 1
    else:
        return None
    source.context.matched_flags.add(flag)
    return index


def find_flagged_keys(source: Source, names: Sequence[str]) -> tuple[str | None, str | None]:
    """The fields that --text_column and --label_column give."""
    text, labels = (find_flagged_column(source, flag, names) for flag in ("text_column", "label_column"))
    return None if text is None else names[text], None if labels is None else names[labels]
