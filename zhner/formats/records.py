"""The general reader of records, from JSON or a table: one field has the text or tokens, and one the labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from zhner.formats import doccano, labelstudio, roles
from zhner.formats.conventions import INCLUSIVE, STANDARD, UTF16, Convention, Document
from zhner.formats.entities import EntityKeys, EntityParser, find_entity_keys, infer_list_roles
from zhner.formats.json_values import is_string_list, parse_embedded_values
from zhner.formats.offsets import OffsetRules, SpanCorpus
from zhner.formats.source import LocatedRecord, ParsedCorpus, Record, RecordError, Source
from zhner.formats.tag_lists import is_tag_field, parse_tagged_records
from zhner.util.diagnostics import quote_value

_TRIPLE, _MAPPING = "[start, end, type]", "{type: ...}"
_DOCCANO_EXPORT = OffsetRules((UTF16, STANDARD, Convention("graphemes")), is_closed=True)
_NESTED_KEY = "entities"


class Layout(NamedTuple):
    """`markers` are normalized keys of a record or its entities, or their shape. `label_keys` restricts the field."""

    name: str
    markers: set[str]
    rules: OffsetRules = OffsetRules()
    label_keys: tuple[str, ...] = ()


# A file has the first layout whose markers it has. Those after `json` are only ever selected by name.
LAYOUTS = (
    Layout("cmeee", {"startidx"}, OffsetRules((INCLUSIVE, STANDARD))),
    Layout("ccks", {"startpos"}),
    Layout("mrc", {"startposition"}, OffsetRules((INCLUSIVE,))),
    Layout("w2ner", {"index"}, OffsetRules((INCLUSIVE,)), ("ner",)),
    Layout("cluener", {_MAPPING}, OffsetRules((INCLUSIVE, STANDARD)), ("label",)),
    Layout("doccano", {_TRIPLE, "comments"}, _DOCCANO_EXPORT, doccano.LABEL_KEYS),
    Layout("doccano", {"startoffset", "comments"}, _DOCCANO_EXPORT, doccano.LABEL_KEYS),
    Layout("doccano", {_TRIPLE}, OffsetRules((UTF16,)), doccano.LABEL_KEYS),
    Layout("doccano", {"startoffset"}, OffsetRules((UTF16,)), doccano.LABEL_KEYS),
    Layout("jsonl", {"start"}, OffsetRules(trims_whitespace=False), ("entities",)),
    Layout("json", set()),
    Layout("doccano_codepoints", set(), OffsetRules(is_closed=True), doccano.LABEL_KEYS),
    Layout("chip2020", set(), OffsetRules((INCLUSIVE,))),
)
LAYOUT_BY_NAME = {layout.name: layout for layout in LAYOUTS}


def parse_records(
    source: Source, records: Sequence[LocatedRecord], layout_name: str | None = None
) -> ParsedCorpus | SpanCorpus:
    """`layout_name` is a key of LAYOUT_BY_NAME, or None to detect the layout."""
    layout = LAYOUT_BY_NAME.get(layout_name or "")
    names = list(dict.fromkeys(key for _, record in records for key in record))
    text_key, label_key = roles.find_flagged_keys(source, names)
    records = parse_embedded_values(records, [label_key] if label_key else roles.rank_keys(names, roles.LABELS))
    if not layout and labelstudio.is_export(records):
        return labelstudio.parse_tasks(source, records)
    if "answer" in names and "_input_hash" in names:
        records = _select_accepted_records(records, source)
    label_keys = [label_key] if label_key else _rank_label_keys(source, records, names, layout)
    labels = _find_first_value(records, label_keys[0]) if label_keys else None
    if label_keys and is_tag_field(record.get(label_keys[0]) for _, record in records):
        return parse_tagged_records(source, records, names, text_key, label_keys[0])
    text_keys = [text_key] if text_key else _rank_text_keys(records, [name for name in names if name not in label_keys])
    keys = find_entity_keys(tuple(name for name in names if name not in text_keys[:1]))
    is_one_entity_per_record = (keys.start and keys.end) or (keys.word and (keys.type or label_key))
    if is_one_entity_per_record and not isinstance(labels, list | dict) and _NESTED_KEY not in names:
        keys = keys._replace(type=label_key or keys.type)
        records = [(location, _nest_entities(record, keys)) for location, record in records]
        label_keys, type_key, joins_texts = [_NESTED_KEY], None, True
    else:
        type_key = _find_record_type_key(labels, [name for name in names if name not in label_keys[:1]])
        joins_texts = type_key is not None
    layout = layout or _detect_layout(records, names, label_keys)
    documents = _parse_documents(source, records, text_keys, label_keys, type_key)
    if layout.name == "mrc":
        documents = list(map(_split_spaced_text, documents))
    if joins_texts:
        documents = [_drop_relation_prompts(document, source) for document in _join_documents(documents)]
    elif layout.name.startswith("doccano"):
        documents = doccano.drop_unlabelled_tail(documents, source)
    return SpanCorpus(layout.name, layout.rules, documents)


def _find_record_type_key(labels: Any, names: list[str]) -> str | None:
    """The field that gives the type of all a record's entities, if they have none of their own."""
    is_untyped = (
        isinstance(labels, list) and isinstance(labels[0], dict) and not find_entity_keys(tuple(labels[0])).type
    )
    return roles.find_key(names, roles.TYPE) if is_untyped else None


def _select_accepted_records(records: Sequence[LocatedRecord], source: Source) -> list[LocatedRecord]:
    """Prodigy exports rejected and ignored texts too, and may omit `spans` where there are none."""
    accepted: list[LocatedRecord] = []
    for location, record in records:
        if record.get("answer") in ("reject", "ignore"):
            source.problems.add("record{s} left out, being rejected or ignored by the labeller", location)
        else:
            accepted.append((location, {"spans": []} | record))
    return accepted


def _drop_relation_prompts(document: Document, source: Source) -> Document:
    """UIE asks for a relation with the prompt `SUBJECT的RELATION`, where the subject is an entity of the text."""
    prefixes = tuple(f"{mention.word}的" for mention in document.mentions if mention.word)
    for mention in document.mentions:
        if mention.type.startswith(prefixes):
            source.problems.add("relation{s} left out, not being entities", mention.location or "", mention.type)
    return document._replace(mentions=[each for each in document.mentions if not each.type.startswith(prefixes)])


def _find_first_value(records: Iterable[LocatedRecord], key: str) -> Any:
    """The first value of `key` that is not empty."""
    return next((record[key] for _, record in records if record.get(key)), None)


def _is_span_field(value: Any, has_known_name: bool) -> bool:
    if not isinstance(value, list):
        return has_known_name and isinstance(value, dict)
    if isinstance(value[0], dict):
        keys = find_entity_keys(tuple(value[0]))
        return has_known_name or bool(keys.type and (keys.start or keys.position or keys.word))
    return isinstance(value[0], list) and (has_known_name or any(isinstance(item, str) for item in value[0]))


def _rank_label_keys(
    source: Source, records: Sequence[LocatedRecord], names: list[str], layout: Layout | None
) -> list[str]:
    """The fields that may hold labels. Each record's labels are under the first that it has."""

    def list_filled_keys(keys: list[str], has_known_name: bool) -> list[str]:
        return [
            key
            for key in keys
            if (value := _find_first_value(records, key))
            and (
                _is_span_field(value, has_known_name)
                or is_tag_field((record.get(key) for _, record in records), has_known_name)
            )
        ]

    if "relations" in names and "entities" in names:
        return ["entities"]  # A doccano relation project exports an imported `label` unchanged, as metadata.
    own_keys = [key for key in layout.label_keys if key in names] if layout else []
    known_keys = list(dict.fromkeys(own_keys + roles.rank_keys(names, roles.LABELS)))
    filled_keys = list_filled_keys(known_keys, True)
    if not filled_keys and not any(record.get(key) in ([], {}) for _, record in records for key in known_keys):
        filled_keys = list_filled_keys([name for name in names if name not in known_keys], False)
    if (
        len(filled_keys) > 1
        and not layout
        and any(record.get(filled_keys[0]) and record.get(filled_keys[1]) for _, record in records)
    ):
        source.problems.add(
            f'file{{s}} with two sets of labels, of which "{filled_keys[0]}" was read',
            source.name,
            f"for the other set, pass --label_column={filled_keys[1]}",
        )
    return list(dict.fromkeys(filled_keys + known_keys))


def _rank_text_keys(records: Sequence[LocatedRecord], names: list[str]) -> list[str]:
    """The fields with a known name, or else the only field with text that is not ASCII."""
    values = {name: _find_first_value(records, name) for name in names}
    texts = [name for name in names if isinstance(values[name], str) or is_string_list(values[name])]
    token_lists = [name for name in texts if isinstance(values[name], list)]
    if keys := roles.rank_keys(texts, roles.TEXT) + roles.rank_keys(token_lists, roles.TOKENS):
        return keys
    entity_keys = find_entity_keys(tuple(names))
    keys = [name for name in texts if name in entity_keys.others and not "".join(values[name]).isascii()]
    return roles.rank_keys(names, roles.TEXT) or (keys if len(keys) == 1 else [])


def _nest_entities(record: Record, keys: EntityKeys) -> Record:
    """For a record that is itself one entity, or that has parallel lists of starts and ends."""
    entity = {
        key: record.get(key) for key in (keys.start, keys.end, keys.word) if key and record.get(key) not in (None, "")
    }
    starts, ends = record.get(keys.start or ""), record.get(keys.end or "")
    if isinstance(starts, list) and isinstance(ends, list) and len(starts) == len(ends):
        entities = [{str(keys.start): start, str(keys.end): end} for start, end in zip(starts, ends, strict=True)]
    else:
        entities = [entity] if entity else []
    entity_type = {"type": record.get(keys.type)} if keys.type else {}
    other_fields = {key: value for key, value in record.items() if key not in keys[:-1]}
    return other_fields | {_NESTED_KEY: [each | entity_type for each in entities]}


def _detect_layout(records: Sequence[LocatedRecord], names: list[str], label_keys: list[str]) -> Layout:
    label_key = label_keys[0] if label_keys else ""
    labels = _find_first_value(records, label_key)
    markers = {"comments"} if "Comments" in names or "relations" in names else set()
    if isinstance(labels, dict):
        markers.add(_MAPPING)
    elif isinstance(labels, list) and isinstance(labels[0], dict):
        markers |= set(map(roles.normalize_name, labels[0]))
    elif isinstance(labels, list) and isinstance(labels[0], list) and len(labels[0]) > 2:
        markers.add(_TRIPLE)
    return next(each for each in LAYOUTS if each.markers <= markers and label_key in (each.label_keys or [label_key]))


def _parse_documents(
    source: Source, records: Sequence[LocatedRecord], text_keys: list[str], label_keys: list[str], type_key: str | None
) -> list[Document]:
    labelled_documents = []
    for location, record in records:
        try:
            text_key, label_key = (
                _get_text_key(location, record, text_keys),
                _get_label_key(location, record, label_keys),
            )
        except RecordError as error:
            source.reject_record(error)
            continue
        text, labels = record[text_key], record[label_key]
        if isinstance(labels, dict) and isinstance(labels.get("entities"), list):  # spaCy's annotations.
            labels = labels["entities"]
        fields = {key: value for key, value in record.items() if key not in (text_key, label_key, type_key)}
        document = (
            Document(location, text, (), fields)
            if isinstance(text, str)
            else Document(location, "".join(text), (), fields, text)
        )
        labelled_documents.append((document, labels, record.get(type_key) if type_key else None))
    list_roles = infer_list_roles((document.text, labels) for document, labels, _ in labelled_documents)
    documents = []
    for document, labels, entity_type in labelled_documents:
        parser = EntityParser(document.location, document.text, source.problems, list_roles, entity_type)
        mentions, errors = parser.parse_labels(doccano.select_first_user(labels, document.location, source.problems))
        if errors:
            source.reject_record(*errors)
        else:
            documents.append(document._replace(mentions=mentions))
    return documents


def _get_text_key(location: str, record: Record, text_keys: list[str]) -> str:
    key = next((key for key in text_keys if key in record), None)
    if key is None:
        raise RecordError(
            location,
            f'the record has no "{text_keys[0] if text_keys else "text"}", only {quote_value(list(record))}. '
            "Name the field that holds the text with --text_column.",
        )
    if not (isinstance(record[key], str) or is_string_list(record[key]) or record[key] == []):
        raise RecordError(location, f'"{key}" is {quote_value(record[key])}. It must be a string or a list of tokens.')
    return key


def _get_label_key(location: str, record: Record, label_keys: list[str]) -> str:
    """A record without a label field is unlabelled, which differs from having no entities."""
    key = next((key for key in label_keys if record.get(key) is not None), None)
    if key is None:
        name = label_keys[0] if label_keys else "entities"
        raise RecordError(
            location,
            f'the record has no labels ("{name}" is missing). Unlabelled text can be tagged, but not trained on or '
            f'scored. A text with no entities has "{name}": []. If another field holds the labels, name it with '
            "--label_column.",
        )
    if not isinstance(record[key], list | dict):
        raise RecordError(
            location,
            f'"{key}" is {quote_value(record[key])}, not a list of entities or tags. '
            "Correct it, or name the field that holds the labels with --label_column.",
        )
    return key


def _split_spaced_text(document: Document) -> Document:
    """Reading-comprehension corpora put a space between characters, and count those as tokens."""
    tokens = document.text.split(" ")
    is_spaced = len(tokens) > 1 and all(tokens) and 2 * sum(len(token) == 1 for token in tokens) > len(tokens)
    return document._replace(text="".join(tokens), tokens=tokens) if is_spaced else document


def _join_documents(documents: Iterable[Document]) -> list[Document]:
    """One document for each text, with the mentions of all its records and the fields on which they agree."""
    groups: dict[str, list[Document]] = {}
    for document in documents:
        groups.setdefault(document.text, []).append(document)
    return [
        group[0]._replace(
            mentions=[mention._replace(location=each.location) for each in group for mention in each.mentions],
            fields={
                key: value
                for key, value in group[0].fields.items()
                if all(each.fields.get(key) == value for each in group)
            },
        )
        for group in groups.values()
    ]
