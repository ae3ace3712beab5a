"""Label Studio's JSON, JSON_MIN and CSV exports, and tasks for it to import."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zhner.formats import roles
from zhner.formats.conventions import STANDARD, UTF16, Document, Mention
from zhner.formats.entities import EntityParser
from zhner.formats.offsets import OffsetRules, SpanCorpus
from zhner.formats.source import HEAD_LINE_COUNT, LocatedRecord, Record, RecordError, Source
from zhner.util.diagnostics import WarningCollector, quote_value

_RULES = OffsetRules((STANDARD, UTF16), is_closed=True)
_ANNOTATION_KEYS = ("annotations", "completions")
_FLAT_MARKERS = ("annotator", "annotation_id")  # JSON_MIN and CSV fill these for a task that was labelled.
_FLAT_METADATA = (*_FLAT_MARKERS, "created_at", "updated_at", "lead_time")
_ADDRESS = re.compile(r"(?:[a-z][a-z0-9]{1,9}://|/data/|/storage-data/|upload/)(?:\S+|.+\.\w{2,5})")
_UNLABELLED = "task{s} left out, being skipped or not yet labelled (predictions are not labels)"
_SEVERAL_ANNOTATIONS = "task{s} with several annotations, of which the ground truth or else the newest was read"


class _Task(NamedTuple):
    """`regions` pairs each region's value with the name of the control or object that it belongs to."""

    location: str
    data: Record
    regions: list[tuple[str, Any]]


def is_export(records: Sequence[LocatedRecord]) -> bool:
    """Tagging passes an export's fields through, so our own `entities` take precedence."""
    head = (record for _, record in records[:HEAD_LINE_COUNT])
    return any(
        _is_nested(record) or "annotation_id" in record or _list_region_keys(record) for record in head
    ) and not any(
        _has_objects_with(record.get("entities"), "type") and "labels" not in record["entities"][0]
        for _, record in records
    )


def _has_objects_with(value: Any, key: str) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and key in value[0]


def _is_nested(record: Record) -> bool:
    """Whether this is a task of the full JSON export."""
    return isinstance(record.get("data"), dict) and (
        "text" not in record or any(key in record for key in _ANNOTATION_KEYS)
    )


def _list_region_keys(record: Record) -> list[str]:
    """JSON_MIN keeps regions under the name of their control."""
    return [key for key, value in record.items() if _has_objects_with(value, "labels")]


def parse_tasks(source: Source, records: Sequence[LocatedRecord]) -> SpanCorpus:
    """One document for each labelled field of each task."""
    tasks = []
    _, label_key = roles.find_flagged_keys(source, list(dict.fromkeys(key for _, record in records for key in record)))
    for task in _iterate_tasks(source, records, label_key):
        try:
            regions = [
                (name, mention)
                for name, value in task.regions
                for mention in _parse_region(task.location, value, source.problems)
            ]
        except RecordError as error:
            source.reject_record(error)
        else:
            tasks.append(task._replace(regions=regions))
    names = list(dict.fromkeys(key for task in tasks for key in task.data))
    flagged_key, _ = roles.find_flagged_keys(source, names)
    key_by_name = _match_text_keys(tasks, flagged_key)
    labelled_keys = {key for name, key in key_by_name.items() if name} or {key_by_name[""]}
    text_keys = (
        [flagged_key] if flagged_key else [key for key in names if key in labelled_keys] or sorted(labelled_keys)
    )
    documents = []
    for location, data, regions in tasks:
        fields = {key: value for key, value in data.items() if key not in text_keys}
        mentions = {key: [mention for name, mention in regions if key_by_name[name] == key] for key in text_keys}
        present_keys = [key for key in text_keys if mentions[key] or data.get(key)] or text_keys[:1]
        try:
            documents += [_build_document(location, data, key, mentions[key], fields) for key in present_keys]
        except RecordError as error:
            source.reject_record(error)
    return SpanCorpus("labelstudio", _RULES, documents)


def _build_document(location: str, data: Record, key: str, mentions: list[Mention], fields: Record) -> Document:
    text = data.get(key)
    if not isinstance(text, str):
        raise RecordError(
            location,
            f'the task has no text under "{key}", only {quote_value(data)}. Name the field with --text_column.',
        )
    if _ADDRESS.fullmatch(text) and not (
        mentions and all(mention.word and mention.word in text for mention in mentions)
    ):
        raise RecordError(
            location,
            f'the export holds addresses, not texts: "{key}" is {quote_value(text)}. Replace each address with the '
            'content of its file, or import the texts themselves into a project without valueType="url".',
        )
    return Document(location, text, mentions, fields)


def _iterate_tasks(source: Source, records: Sequence[LocatedRecord], label_key: str | None) -> Iterator[_Task]:
    """The labelled tasks, each with the regions of one annotation. `label_key` selects a control of a flat export."""
    groups: dict[Any, list[LocatedRecord]] = {}
    for index, (location, record) in enumerate(records):
        # JSON_MIN repeats a task for each annotation. Concatenated exports repeat ids, but with other data.
        is_repeatable = not _is_nested(record) and type(record.get("id")) in (int, str)
        texts = (value for key, value in record.items() if isinstance(value, str) and key not in _FLAT_METADATA)
        groups.setdefault((record["id"], max(texts, key=len, default="")) if is_repeatable else index, []).append(
            (location, record)
        )
    for group in groups.values():
        location, record = group[0]
        try:
            if _is_nested(record):
                key = next((key for key in _ANNOTATION_KEYS if key in record), _ANNOTATION_KEYS[0])
                annotations = [
                    each
                    for each in _get_objects(location, record, key)
                    if not (each.get("was_cancelled") or each.get("skipped"))
                ]
            else:
                annotations = [each for _, each in group if _is_flat_annotation(each)]
            if not annotations:
                source.problems.add(_UNLABELLED, location)
                continue
            if len(annotations) > 1:
                source.problems.add(_SEVERAL_ANNOTATIONS, location)
            annotation = max(annotations, key=_rank_annotation)
            if _is_nested(record):
                data = ({"id": record["id"]} if "id" in record else {}) | record["data"]
                yield _Task(location, data, list(_iterate_regions(location, annotation, source.problems)))
            else:
                keys = _list_region_keys(annotation)
                selected_keys = [key for key in keys if label_key in (None, key)]
                data = {
                    key: value
                    for key, value in annotation.items()
                    if key not in (*keys, *_FLAT_METADATA) and value != []
                }
                yield _Task(location, data, [(key, value) for key in selected_keys for value in annotation[key]])
        except RecordError as error:
            source.reject_record(error)


def _is_flat_annotation(record: Record) -> bool:
    markers = [record[key] for key in _FLAT_MARKERS if key in record]
    is_submitted = any(marker not in (None, "") for marker in markers) if markers else [] in record.values()
    return is_submitted or bool(_list_region_keys(record))


def _rank_annotation(annotation: Record) -> tuple[bool, str, str]:
    """Timestamps are ISO 8601 in UTC, so they sort as strings. Ids increase with time."""
    timestamp = annotation.get("updated_at") or annotation.get("created_at") or ""
    identifier = annotation.get("annotation_id", annotation.get("id"))
    return bool(annotation.get("ground_truth")), str(timestamp), str(identifier).zfill(20)


def _get_objects(location: str, record: Record, key: str) -> list[Record]:
    values = record.get(key) or []
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise RecordError(
            location, f'"{key}" is {quote_value(values)}, not a list of objects. Export the project as JSON.'
        )
    return values


def _iterate_regions(location: str, annotation: Record, problems: WarningCollector) -> Iterator[tuple[str, Any]]:
    for result in _get_objects(location, annotation, "result"):
        value = result.get("value")
        fields = value if isinstance(value, dict) else {}
        if result.get("type") == "labels" or "labels" in fields:
            yield str(result.get("to_name")), value
        elif "start" in fields and any(key.endswith(("labels", "taxonomy")) for key in fields):
            problems.add(
                "region{s} dropped, not being from a Labels control", location, quote_value(result.get("type"))
            )


def _parse_region(location: str, value: Any, problems: WarningCollector) -> list[Mention]:
    if not isinstance(value, dict) or not {"start", "end"} <= value.keys() or not isinstance(value.get("labels"), list):
        raise RecordError(
            location, f"the region {quote_value(value)} needs start, end and labels. Export a text labelling project."
        )
    if not value["labels"]:
        problems.add("region{s} with no label dropped", location, quote_value(value.get("text")))
    parser = EntityParser(location, "", problems)
    return [parser.build_mention(value["start"], value["end"], label, value.get("text")) for label in value["labels"]]


def _match_text_keys(tasks: Sequence[_Task], flagged_key: str | None) -> dict[str, str]:
    """The data field of each control or object: the one that holds its regions' texts. "" gives the default."""
    votes: dict[str, Counter[str]] = {"": Counter()}
    keys = list(dict.fromkeys(key for task in tasks for key, value in task.data.items() if isinstance(value, str)))
    for _, data, regions in tasks:
        for name, mention in regions:
            counter = votes.setdefault(name, Counter())
            for key, text in data.items():
                if isinstance(text, str) and mention.word and mention.word in text:
                    counter[key] += 1 + text.startswith(mention.word, mention.start)
    others = [key for key in keys if key != "id"]
    default = flagged_key or roles.find_key(keys, roles.TEXT) or (others[0] if len(others) == 1 else "text")
    return {
        name: max([default, *keys], key=lambda key: (counter[key], key == flagged_key, key == name))
        for name, counter in votes.items()
    }


def convert_to_task(record: Record, is_prediction: bool) -> Record:
    """The names `label` and `text` are those of Label Studio's named-entity template."""
    entities = record["entities"]
    result = [
        {
            "id": f"e{index}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {
                "start": entity["start"],
                "end": entity["end"],
                "text": entity["word"],
                "labels": [entity["type"]],
            },
            **({"score": entity["score"]} if "score" in entity else {}),
        }
        for index, entity in enumerate(entities)
    ]
    data = {key: value for key, value in record.items() if key != "entities"}
    if not is_prediction:
        return {"data": data, "annotations": [{"result": result}]}
    # Label Studio can sort tasks by the prediction's score, which is that of its least probable entity.
    score = min((entity.get("score", 1.0) for entity in entities), default=1.0)
    return {"data": data, "predictions": [{"model_version": "zhner", "score": score, "result": result}]}
