"""The interface of an architecture, and the table of architectures. No other module compares `settings.arch`."""

from __future__ import annotations

import dataclasses
import pkgutil
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from zhner.config.settings import Settings
from zhner.util.errors import import_extra

if TYPE_CHECKING:
    import numpy as np

    from zhner.segment import Text


class Network(Protocol):
    """A trained model, prepared for tagging. Its constructor raises ValueError if the tensors are inconsistent."""

    def score_characters(self, text: Text) -> np.ndarray:
        """A new float32 `[N, K or more]`: each tag's score at each character. Separator rows are undefined."""


class Architecture(NamedTuple):
    """The three stages are named as `module:attribute`, so that each imports its libraries only when it is used.

    network(model, threads, device) returns a `Network`.
    job_builder(config, splits) returns a `Job`, before any slow work.
    trainer(run, options) trains to the end of the `Run`, and yields each `Epoch` once it is recorded.
    """

    network: str
    job_builder: str
    trainer: str
    flags: Collection[str]  # Those of ARCHITECTURE_FLAGS that apply.
    has_transitions: bool = True  # Whether the weights include the CRF's `transitions`.
    has_epochs: bool = True  # Otherwise, training is one step that cannot resume.
    is_exportable: bool = False
    is_slow: bool = False  # Whether tagging would block a server's event loop, or add much to an epoch.
    extra: str | None = None  # The optional dependencies that the network and the job builder need.
    trainer_extra: str | None = None

    def import_stage(self, stage: str) -> Any:
        name = getattr(self, stage)
        if extra := self.trainer_extra if stage == "trainer" else self.extra:
            import_extra(name.partition(":")[0], extra)
        return pkgutil.resolve_name(name)


ARCHITECTURE_FLAGS = frozenset(
    {field.name for field in dataclasses.fields(Settings)} | {"backend", "device", "steps_check", "summary_path"}
)
_COMMON_FLAGS = frozenset({"arch", "tag_schema", "normalization", "seed", "teacher", "teacher_chars"})
_BILSTM_CRF = Architecture(
    network="zhner.modeling.bilstm.network:BilstmNetwork",
    job_builder="zhner.training.bilstm_job:build_job",
    trainer="zhner.app.model_utils:train_epochs",
    flags=ARCHITECTURE_FLAGS - {"template"},
    is_exportable=True,
    trainer_extra="tensorflow",
)

ARCHITECTURES = {
    "bilstm_crf": _BILSTM_CRF,
    "bilstm_softmax": _BILSTM_CRF._replace(flags={*_BILSTM_CRF.flags} - {"mask_transitions"}, has_transitions=False),
    "crf": Architecture(
        network="zhner.modeling.template.network:TemplateNetwork",
        job_builder="zhner.training.template_trainer:build_job",
        trainer="zhner.training.template_trainer:train_epochs",
        flags=_COMMON_FLAGS | {"template", "segmenter", "lower", "zeros"},
        has_epochs=False,
    ),
    "bert": Architecture(
        network="zhner.modeling.bert.network:BertNetwork",
        job_builder="zhner.training.bert_job:build_job",
        trainer="zhner.training.bert_trainer:train_epochs",
        flags=_COMMON_FLAGS | {"encoder", "max_epoch", "patience", "batch_size", "lr", "device", "steps_check"},
        has_transitions=False,
        is_slow=True,
        extra="bert",
        trainer_extra="bert",
    ),
}


def get_architecture(name: str | None) -> Architecture:
    """None stands for the default architecture."""
    return ARCHITECTURES[name or Settings.arch]
