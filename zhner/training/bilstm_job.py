"""Building the training job of a BiLSTM. It needs no TensorFlow, so input errors are reported first."""

from __future__ import annotations

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence

from zhner.annotation.spans import Sentence
from zhner.config.merging import Config
from zhner.config.settings import Settings
from zhner.inference.tagger import Tagger
from zhner.modeling.bilstm.weights import initialize_weights
from zhner.modeling.builder import build_untrained_model, normalize_characters
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.text.features import fold_character
from zhner.text.terms import read_terms
from zhner.training.fingerprints import fingerprint_bytes, fingerprint_vectors, fingerprint_weights
from zhner.training.job import Job, Splits
from zhner.training.recipe import count_chars, count_labelled_copies, select_defaults, select_max_epoch
from zhner.training.resolution import get_vector_source, is_format_1_run, resolve_settings
from zhner.training.retention import add_kept_types, build_replay_sentences
from zhner.vectors import Vectors, read_vectors

logger = logging.getLogger(__name__)


def build_job(config: Config, splits: Splits) -> Job:
    parent = read_model(config["init_from"]) if config.get("init_from") else None
    lexicon = read_terms(config["lexicon"], config.get("encoding")) if config.get("lexicon") else {}
    vector_source = get_vector_source(config)
    vectors = read_vectors(vector_source, config.get("char_dim")) if vector_source else None
    labelled, model_labelled, dev = splits.train, list(splits.model_labelled), splits.dev
    if parent and not (config.get("drop_old_types") or is_format_1_run(config)):
        splits = splits._replace(kept_types=frozenset(parent.tagset.types) - splits.list_train_types())
    if parent and splits.kept_types:
        logger.info(f"Keeping {', '.join(sorted(splits.kept_types))} from --init_from; --drop_old_types drops them.")
        tagger = Tagger(parent)
        labelled, model_labelled, dev = (
            add_kept_types(tagger, sentences, splits.kept_types) for sentences in (labelled, model_labelled, dev)
        )
        model_labelled += build_replay_sentences(tagger, splits, config.get("seed", Settings.seed))
    labelled_copies = count_labelled_copies(splits, count_chars(model_labelled))
    sentences = labelled * labelled_copies + model_labelled
    settings = resolve_settings(
        {**config, "emb_file": vector_source, "pre_emb": bool(vector_source)},
        char_dim=vectors.table.shape[1] if vectors else None,
        lexicon=parent.settings.lexicon if parent else None,
        **select_defaults(splits, count_chars(sentences), config.get("optimizer", Settings.optimizer), bool(vectors)),
    )
    model, examples = build_untrained_model(settings, sentences, vectors.chars if vectors else (), lexicon, parent)
    if vectors:
        _log_coverage(model, vectors, examples)
    if not config.get("max_epoch"):
        max_epoch = select_max_epoch(settings, len(examples), labelled_copies, bool(splits.model_labelled))
        settings = dataclasses.replace(settings, max_epoch=max_epoch)
    fingerprints = {
        "emb_file": fingerprint_vectors(vectors) if vectors and vectors.chars else None,
        "lexicon": fingerprint_bytes([repr(sorted(lexicon.items())).encode()]) if lexicon else None,
        "init_from": fingerprint_weights(parent) if parent else None,
    }
    model = dataclasses.replace(model, settings=settings, weights=initialize_weights(model, vectors, parent))
    return Job(model, splits, examples, fingerprints, dev)


def _log_coverage(model: TrainedModel, vectors: Vectors, sentences: Sequence[Sentence]) -> None:
    settings = model.settings
    vector_chars = {fold_character(char, settings) for char in normalize_characters(model, vectors.chars)}
    counts: Counter[str] = Counter()
    for char, count in Counter("".join(sentence.text for sentence in sentences)).items():
        counts[fold_character(char, settings)] += count
    covered = vector_chars & counts.keys()
    share = sum(counts[char] for char in covered) / counts.total()
    logger.log(
        logging.INFO if share > 0.5 else logging.WARNING,
        f"{settings.emb_file}: {len(covered):,} characters covered of {len(counts):,} in train "
        f"({share:.1%} of its text), and {len(vector_chars - covered):,} more kept for tagging"
        + ("" if share > 0.5 else ". Only single characters are looked up: is this a file of word vectors?"),
    )
