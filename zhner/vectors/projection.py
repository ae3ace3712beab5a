"""Character vectors projected from the word-embedding table of a BERT-style model."""

from __future__ import annotations

import numpy as np

from zhner.util.errors import ZhnerError
from zhner.vectors.pretrained import PretrainedModel

TABLE_NAME = "word_embeddings.weight"  # After a prefix such as "bert.embeddings."
DEFAULT_DIM = 100


def project_embeddings(model: PretrainedModel, dim: int | None) -> tuple[list[str], np.ndarray]:
    """The model's single characters and their rows, reduced to `dim` columns."""
    dim = DEFAULT_DIM if dim is None else dim
    char_ids = {token: token_id for token, token_id in model.read_vocabulary().items() if len(token) == 1}
    tensors = model.read_tensors(lambda name: f".{name}".endswith(f".{TABLE_NAME}"))
    table = next((tensor for tensor in tensors.values() if tensor.ndim == 2), None)
    if table is None:
        raise ZhnerError(f"{model.source}: there is no table named *.{TABLE_NAME}. Use a BERT-style model.")
    row_count, width = table.shape
    if dim > width:
        raise ZhnerError(
            f"{model.source}: the embedding table is {width} wide, too narrow for {dim} dimensions. "
            f"Set --char_dim to {width} or less."
        )
    model.check_token_ids(char_ids, row_count)
    if not char_ids:
        return [], np.empty((0, dim), np.float32)
    rows = table[list(char_ids.values())].astype(np.float64)
    return list(char_ids), _compute_principal_components(rows, dim).astype(np.float32)


def _compute_principal_components(rows: np.ndarray, dim: int) -> np.ndarray:
    """Centre `rows` and project them on their `dim` axes of greatest variance, greatest first."""
    centred = rows - rows.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :dim]  # [width, dim]
    # An axis's sign depends on the LAPACK build, so make its largest element positive.
    return centred @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dim)]))
