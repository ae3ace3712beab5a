"""Pre-trained character vectors, from a vector file or from a BERT-style model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhner.util import hub
from zhner.util.errors import ZhnerError
from zhner.vectors.files import read_vector_file
from zhner.vectors.pretrained import PretrainedModel
from zhner.vectors.projection import project_embeddings


class Vectors(NamedTuple):
    """Distinct single characters and their vectors, in the order of the source."""

    chars: list[str]
    table: np.ndarray  # float32 [len(chars), dim]


def check_source(source: str) -> PretrainedModel | Path:
    """The model or the vector file that `source` names. Reads no file, and makes no request."""
    path = os.path.expanduser(source)
    if source.startswith(hub.PREFIX) or os.path.isdir(path):
        return PretrainedModel(source, "emb_file")
    if not os.path.isfile(path):
        cause = "is not a regular file" if os.path.exists(path) else "does not exist"
        raise ZhnerError(
            f"--emb_file={source} {cause}. Give a word2vec or GloVe file, a model directory, or {hub.PREFIX}ORG/NAME."
        )
    return Path(path)


def read_vectors(source: str, dim: int | None) -> Vectors:
    """Read the single-character rows of a vector file, a model directory or `hf://ORG/NAME[@REVISION]`.

    A file must be `dim` wide, unless `dim` is None.
    A model's table is reduced to `dim` columns, or to 100 if `dim` is None.
    """
    resolved = check_source(source)
    if isinstance(resolved, Path):
        return Vectors(*read_vector_file(resolved, dim))
    return Vectors(*project_embeddings(resolved, dim))
