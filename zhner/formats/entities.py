"""A record's entities in any shape, to mentions: objects, positional lists, or a mapping from types."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from zhner.formats import roles
from zhner.formats.conventions import Mention
from zhner.formats.source import Record, RecordError
from zhner.util.diagnostics import WarningCollector, quote_value

_INTEGER = re.compile(r" *-?\d{1,12}(?:\.0+)? *")
_IDENTIFIER = re.compile(r"[A-Za-z]?\d+")
_SAMPLE_ENTITY_COUNT = 200


class EntityKeys(NamedTuple):
    """The key of each role in an entity object. `others` have no role."""

    start: str | None
    end: str | None
    position: str | None
    type: str | None
    word: str | None
    others: tuple[str, ...]


class ListRoles(NamedTuple):
    """The index of each role in an entity list. The end follows the start."""

    start: int | None
    type: int | None
    word: int | None


@lru_cache(maxsize=1024)
def find_entity_keys(keys: tuple[str, ...]) -> EntityKeys:
    start, end, type_key = (roles.find_key(keys, role) for role in (roles.START, roles.END, roles.TYPE))
    position = None if start and end else roles.find_key(keys, roles.POSITION)
    unassigned = [key for key in keys if key != position]
    if type_key is None and "entity" in keys and ("value" in keys or "word" in keys):
        type_key = "entity"
        # Rasa's `value` may be a synonym of the text.
        unassigned = [key for key in unassigned if key != "entity" and not (key == "value" and start)]
    word = roles.find_key(unassigned, roles.WORD)
    assigned = start, end, position, type_key, word
    return EntityKeys(*assigned, tuple(key for key in keys if key not in assigned))


def _is_offset(value: Any) -> bool:
    return (
        type(value) is int
        or (type(value) is float and value.is_integer())
        or (type(value) is str and bool(_INTEGER.fullmatch(value)))
    )


def _is_identifier(value: Any) -> bool:
    return bool(_IDENTIFIER.fullmatch(str(value)))


def _flatten_offset_pair(entity: Sequence[Any]) -> list[Any]:
    """`[[start, end], type]` to `[start, end, type]`."""
    return [each for item in entity for each in (item if isinstance(item, list) and len(item) == 2 else [item])]


def infer_list_roles(labelled_texts: Iterable[tuple[str, Any]]) -> dict[int, ListRoles]:
    """The roles in a file's entity lists of each length. `labelled_texts` has each record's text and label field."""
    samples: dict[int, list[tuple[str, list[Any]]]] = defaultdict(list)
    for text, labels in labelled_texts:
        for entity in labels if isinstance(labels, list) else ():
            if not isinstance(entity, list):
                continue
            items = _flatten_offset_pair(entity)
            if len(samples[len(items)]) < _SAMPLE_ENTITY_COUNT:
                samples[len(items)].append((text, items))
    return {length: _infer_roles(sample, length) for length, sample in samples.items()}


def _infer_roles(sample: list[tuple[str, list[Any]]], length: int) -> ListRoles:
    def count_rows(predicate: Callable[[Any], bool], index: int) -> int:
        return sum(bool(predicate(items[index])) for _, items in sample)

    def count_plausible_spans(index: int) -> int:
        pairs = ((text, items[index : index + 2]) for text, items in sample)
        return sum(all(map(_is_offset, pair)) and float(pair[0]) <= float(pair[1]) <= len(text) for text, pair in pairs)

    def count_occurrences(index: int) -> int:
        return sum(isinstance(items[index], str) and items[index] in text for text, items in sample)

    half = len(sample) / 2
    numeric = [index for index in range(length) if count_rows(lambda item: type(item) in (int, float), index) > half]
    if len(numeric) < 2:
        numeric = [index for index in range(length) if count_rows(_is_offset, index) > half]
    starts = [first for first, second in pairwise(numeric) if first + 1 == second]
    # With three numbers, an id precedes the offsets, unless the last number is the type.
    start = max(starts if len(numeric) == length else starts[::-1], key=count_plausible_spans, default=None)
    others = [index for index in range(length) if start is None or index not in (start, start + 1)]
    strings = [index for index in others if count_rows(lambda item: isinstance(item, str), index) > half]
    word = max(strings[::-1], key=count_occurrences) if len(strings) > 1 else None
    if word is not None and start is not None and not count_occurrences(word):
        word = None  # No string is the entity's text: the one that is not the type is an id.
    names = [index for index in strings if index != word] or [index for index in others if index != word]
    type_index = min(names, key=lambda index: count_rows(_is_identifier, index), default=None)
    return ListRoles(start, type_index, word)


class EntityParser(NamedTuple):
    """Parses the entities of one record. `default_type` is the record's own type, as in a prompt."""

    location: str
    text: str
    problems: WarningCollector
    list_roles: dict[int, ListRoles] = {}
    default_type: Any = None

    def parse_labels(self, labels: list[Any] | Record) -> tuple[list[Mention], list[RecordError]]:
        mentions: list[Mention] = []
        errors = []
        for item in labels:
            try:
                mentions += (
                    self._parse_mapping_item(item, labels[item])
                    if isinstance(labels, dict)
                    else self._parse_entity(item)
                )
            except RecordError as error:
                errors.append(error)
        return mentions, errors

    def _parse_entity(self, entity: Any) -> Iterable[Mention]:
        if isinstance(entity, dict):
            return self._parse_object(entity)
        if isinstance(entity, list):
            items = _flatten_offset_pair(entity)
            start, type_index, word_index = self.list_roles.get(len(items)) or _infer_roles(
                [(self.text, items)], len(items)
            )
            entity_type = self.default_type if type_index is None else items[type_index]
            word = None if word_index is None else items[word_index]
            if start is not None and entity_type is not None:
                return [self.build_mention(items[start], items[start + 1], entity_type, word)]
            if len(items) == 2 and word is not None:
                return self._find_occurrences(word, entity_type)
        elif isinstance(entity, str) and self.default_type is not None:
            return self._find_occurrences(entity, self.default_type)
        raise RecordError(
            self.location,
            f"the label is not [start, end, type] but {quote_value(entity)}. "
            "Export a sequence labelling project, not a classification project.",
        )

    def _parse_mapping_item(self, name: str, value: Any) -> Iterable[Mention]:
        """`type: {word: [[start, end]]}`, `type: [entities]`, `type: word` or `word: type`."""
        if isinstance(value, str):
            is_word_first = name in self.text and value not in self.text
            return self._find_occurrences(name, value) if is_word_first else self._find_occurrences(value, name)
        parser = self._replace(default_type=name, list_roles={})
        if isinstance(value, list):
            return [mention for entity in value for mention in parser._parse_typed_entity(entity)]
        if isinstance(value, dict):
            return [mention for word, pairs in value.items() for mention in parser._parse_position(pairs, name, word)]
        raise RecordError(
            self.location, f"{quote_value(name)} holds {quote_value(value)}. Write it as {{word: [[start, end]]}}."
        )

    def _parse_typed_entity(self, entity: Any) -> Iterable[Mention]:
        """In a list under a type's name, the only string is the word."""
        if isinstance(entity, list) and len(items := _flatten_offset_pair(entity)) == 3:
            word = items.pop(0 if isinstance(items[0], str) else 2)
            return [self.build_mention(items[0], items[1], self.default_type, word)]
        return self._parse_entity(entity)

    def _parse_object(self, entity: Record) -> Iterable[Mention]:
        keys = find_entity_keys(tuple(entity))
        entity_type = entity[keys.type] if keys.type else self.default_type
        word = entity[keys.word] if keys.word else None
        if isinstance(word, list) and all(isinstance(token, str) for token in word):
            word = "".join(word)
        position = entity[keys.position] if keys.position else None
        if isinstance(position, str) and word is None and not _is_offset(position):  # `span` may hold the text.
            word, position = position, None
        if keys.type or entity_type is not None:
            if keys.start and keys.end:
                fields = {key: entity[key] for key in keys.others}
                return [self.build_mention(entity[keys.start], entity[keys.end], entity_type, word, fields)]
            if isinstance(position, list | dict):
                return self._parse_position(position, entity_type, word)
            if keys.start and isinstance(word, str):
                start = self._parse_offset(entity[keys.start])
                return [self.build_mention(start, start + len(word), entity_type, word)]
            if isinstance(word, str) and not (
                keys.end
                or position is not None
                or any(type(entity[key]) is int and "id" not in key.lower() for key in keys.others)
            ):
                return self._find_occurrences(word, entity_type)
        raise RecordError(
            self.location,
            f"the entity {quote_value(entity)} needs start, end and type, or word and type. Rename or add its fields.",
        )

    def _parse_position(self, position: Any, entity_type: Any, word: Any) -> Iterator[Mention]:
        """`position` is an object with a start and an end, a pair, a list of pairs, or the index of each token."""
        if isinstance(position, dict):
            keys = find_entity_keys(tuple(position))
            position = [position[keys.start], position[keys.end]] if keys.start and keys.end else None
        if not isinstance(position, list):
            raise RecordError(self.location, f"the {entity_type} entity has no [start, end]. Add its offsets.")
        if all(isinstance(pair, list) and len(pair) == 2 for pair in position):
            yield from (self.build_mention(start, end, entity_type, word) for start, end in position)
        elif len(position) == 2:
            yield self.build_mention(position[0], position[1], entity_type, word)
        elif all(first + 1 == second for first, second in pairwise(map(self._parse_offset, position))):
            yield self.build_mention(position[0], position[-1], entity_type, word)
        else:
            self.problems.add("discontinuous span{s} dropped", self.location, quote_value(position))

    def _find_occurrences(self, word: Any, entity_type: Any) -> list[Mention]:
        template = self.build_mention(0, 0, entity_type, word)
        if not (word or "").strip():
            return [template._replace(word="")]
        if not (matches := list(re.finditer(re.escape(word), self.text))):
            raise RecordError(
                self.location,
                f"the {template.type} entity {quote_value(word)} has no offsets and does not occur in the text. "
                "Write it exactly as the text does.",
            )
        return [template._replace(start=match.start(), end=match.end()) for match in matches]

    def build_mention(self, start: Any, end: Any, entity_type: Any, word: Any, fields: Record | None = None) -> Mention:
        """Validate the type of each value."""
        if isinstance(entity_type, list) and len(entity_type) == 1:
            entity_type = entity_type[0]
        if type(entity_type) is int:
            self.problems.add("numeric label{s} read as the type; export with label names to get names", self.location)
            entity_type = str(entity_type)
        if not isinstance(entity_type, str) or not entity_type.strip():
            raise RecordError(
                self.location, f"an entity's type is {quote_value(entity_type)}. Give it a name, such as LOC."
            )
        if word is not None and not isinstance(word, str):
            raise RecordError(self.location, f"an entity's text is {quote_value(word)}. It must be a string.")
        return Mention(self._parse_offset(start), self._parse_offset(end), entity_type.strip(), word, fields)

    def _parse_offset(self, value: Any) -> int:
        if type(value) is int or _is_offset(value):
            return value if type(value) is int else int(float(value))
        raise RecordError(self.location, f"the offset {quote_value(value)} is not a whole number. Correct the entity.")
