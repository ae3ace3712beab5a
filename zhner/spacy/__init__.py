"""The spaCy component: `nlp.add_pipe("zhner", config={"path": "ckpt"})` fills `doc.ents`.

spaCy imports this package through an entry point whenever it creates a pipeline, so it must not import numba.
"""

from __future__ import annotations

from spacy.language import Language

from zhner.spacy.component import EntityComponent


@Language.factory("zhner", assigns=["doc.ents", "token.ent_type", "token.ent_iob"], retokenizes=True)
def create_component(
    nlp: Language,
    name: str,
    path: str = "ckpt",
    min_score: float = 0.0,
    dictionary: str | None = None,
    force_dictionary: bool = False,
    patterns: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    device: str = "auto",
    split_tokens: bool = True,
    overwrite_ents: bool = False,
) -> EntityComponent:
    """`path` to `device` are arguments of `zhner.load`. `set_entities` describes the last two."""
    load_arguments = {
        "path": path,
        "min_score": min_score,
        "dictionary": dictionary,
        "force_dictionary": force_dictionary,
        "patterns": patterns,
        "encoding": encoding,
        "threads": threads,
        "device": device,
    }
    return EntityComponent(name, load_arguments, split_tokens, overwrite_ents)
