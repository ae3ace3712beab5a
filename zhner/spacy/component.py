"""The pipeline component: tagging, batching and serialization."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import srsly
from spacy.tokens import Doc

from zhner.spacy.alignment import set_entities

if TYPE_CHECKING:
    from zhner.inference.tagger import Tagger

COMPONENT_FILE = "tagger.msgpack"


class EntityComponent:
    """Loads its model on first use, because `spacy.load` constructs a component before it passes the saved one."""

    def __init__(self, name: str, load_arguments: dict[str, Any], split_tokens: bool, overwrite_ents: bool) -> None:
        self.name, self._load_arguments = name, load_arguments
        self._split_tokens, self._overwrite_ents = split_tokens, overwrite_ents
        self._tagger: Tagger | None = None

    def get_tagger(self) -> Tagger:
        if self._tagger is None:
            from zhner.inference.tagger import load

            self._tagger = load(**self._load_arguments, scores=True)
        return self._tagger

    def __call__(self, doc: Doc) -> Doc:
        set_entities(doc, self.get_tagger().tag(doc.text), self._split_tokens, self._overwrite_ents)
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Tag `batch_size` documents at a time."""
        iterator = iter(docs)
        while batch := list(itertools.islice(iterator, batch_size)):
            for doc, entities in zip(batch, self.get_tagger().tag_many(doc.text for doc in batch), strict=True):
                set_entities(doc, entities, self._split_tokens, self._overwrite_ents)
            yield from batch

    def to_bytes(self, *, exclude: Collection[str] = ()) -> bytes:
        """The model, the dictionary and the patterns, so that a saved pipeline needs none of their files."""
        tagger = self.get_tagger()
        options = tagger.get_options()
        rules = {key: options[key] for key in ("dictionary", "patterns")}
        return srsly.msgpack_dumps({"model": tagger.model.to_bytes(), **rules})

    def from_bytes(self, data: bytes, *, exclude: Collection[str] = ()) -> EntityComponent:
        """The other options come from the pipeline's config, which `spacy.load` may override."""
        from zhner.inference.tagger import Tagger
        from zhner.modeling.modelfile import TrainedModel

        state = srsly.msgpack_loads(data)
        model = TrainedModel.from_bytes(state.pop("model"), f"spaCy component {self.name}")
        options = {key: value for key, value in self._load_arguments.items() if key != "path"}
        self._tagger = Tagger(model, scores=True, **options | state)
        return self

    def to_disk(self, path: str | os.PathLike[str], *, exclude: Collection[str] = ()) -> None:
        data = self.to_bytes()
        Path(path).mkdir(parents=True, exist_ok=True)
        Path(path, COMPONENT_FILE).write_bytes(data)

    def from_disk(self, path: str | os.PathLike[str], *, exclude: Collection[str] = ()) -> EntityComponent:
        return self.from_bytes(Path(path, COMPONENT_FILE).read_bytes())
