"""The train, dev, test and unlabelled files of a command, read into checked splits."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zhner.annotation.spans import Sentence, flatten_sentence
from zhner.app import APP_DIRECTORY
from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.config.settings import Settings
from zhner.corpus.audit import check_splits
from zhner.corpus.datasets import fetch_dataset
from zhner.corpus.splitting import HASH_SIZE, hash_text, split_dev_set, split_format_1_dev_set
from zhner.formats import read_corpora, read_records
from zhner.inference.inputs import iterate_texts
from zhner.modeling.modelfile import resolve_model_path
from zhner.training.job import Splits
from zhner.training.paths import Paths
from zhner.training.resolution import is_format_1_run
from zhner.training.stopping import count_entities
from zhner.training.unlabelled import sample_unlabelled_texts
from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

TOY_DIRECTORY = APP_DIRECTORY / "data"
CORPUS_FLAGS = ("train_file", "dev_file", "test_file")

Records = Mapping[str, Sequence[Any]]  # In-memory data that replaces files, by flag name.


def _select_files(options: Options, records: Records) -> dict[str, Sequence[str]]:
    """The paths of each of CORPUS_FLAGS."""
    own_files = {flag: getattr(options, flag) for flag in CORPUS_FLAGS}
    given_flags = [flag for flag in CORPUS_FLAGS if own_files[flag] or flag in records]
    if options.dataset and given_flags:
        raise ZhnerError("--dataset has its own train, dev and test files. Give either it or your own files.")
    if options.dataset:
        return {flag: [str(path)] for flag, path in zip(CORPUS_FLAGS, fetch_dataset(options.dataset), strict=True)}
    if not given_flags:
        logger.info("No --train_file or --dataset: training on the toy corpus, which only shows that things work.")
        return {flag: [str(TOY_DIRECTORY / f"toy.{flag.removesuffix('_file')}")] for flag in CORPUS_FLAGS}
    if "train_file" not in given_flags:
        raise ZhnerError("--dev_file and --test_file need --train_file too.")
    return own_files


def _read_split(flag: str, paths: Sequence[str], options: Options, records: Records) -> tuple[str, list[Sentence]]:
    """A name for error messages, and the sentences. Both are empty if the flag was not given."""
    if flag in records:
        name, corpus = flag, read_records(records[flag], flag, "train")
    elif paths:
        name, corpus = ", ".join(paths), read_corpora(paths, options, "train")
    else:
        return "", []
    return name, [sentence for sentence in corpus.sentences if sentence.text]


def _read_base_text_hashes(config: Config) -> frozenset[bytes]:
    """The texts that `init_from` has trained on, if its directory records them."""
    if not config.get("init_from"):
        return frozenset()
    path = Paths(Options(ckpt_path=str(resolve_model_path(config["init_from"]).parent))).text_hashes
    data = path.read_bytes() if path.is_file() else b""
    return frozenset(data[start : start + HASH_SIZE] for start in range(0, len(data), HASH_SIZE))


def _log_nested_share(name: str, train: Sequence[Sentence]) -> None:
    total_count = count_entities(train)
    if nested_count := total_count - count_entities(list(map(flatten_sentence, train))):
        logger.warning(
            f"{name}: training keeps the longest of overlapping spans, which leaves out {nested_count:,} of "
            f"{total_count:,} ({nested_count / total_count:.1%}). Scoring counts them all."
        )


def load_splits(config: Config, options: Options, records: Records | None = None, with_test: bool = True) -> Splits:
    """`config` comes from `resolve_config`."""
    records = records or {}
    files = _select_files(options, records) | ({} if with_test else {"test_file": ()})
    (train_name, train), (dev_name, dev), (test_name, test) = (
        _read_split(flag, files[flag], options, records) for flag in CORPUS_FLAGS
    )
    check_splits(train, {name: split for name, split in ((dev_name, dev), (test_name, test)) if name}, train_name)
    _log_nested_share(train_name, train)
    base_text_hashes = _read_base_text_hashes(config)
    if dev_name and not count_entities(dev):
        raise ZhnerError(f"{dev_name}: no entities, so it cannot select the best epoch. Label it, or omit it.")
    if known_count := sum(hash_text(sentence.text) in base_text_hashes for sentence in (*dev, *test)):
        logger.warning(
            f"--init_from has trained on {known_count:,} dev or test sentences, which inflates their scores."
        )
    if not dev_name:
        if is_format_1_run(config):
            train, dev = split_format_1_dev_set(train, config.get("seed", Settings.seed))
        else:
            train, dev = split_dev_set(train, train_name, base_text_hashes)
        logger.info(f"No --dev_file: holding out {len(dev):,} sentences for dev, and training on {len(train):,}.")
    splits = Splits(train, dev, test, base_text_hashes=base_text_hashes)
    if "unlabelled_file" in records:
        texts: Iterable[str] = (record["text"] for record in records["unlabelled_file"])
    elif options.unlabelled_file:
        texts = iterate_texts(options.unlabelled_file, options)
    else:
        return splits
    if not (config.get("teacher") or config.get("train_teacher") or config.get("init_from")):
        raise ZhnerError("--unlabelled_file needs a teacher. Add --config_file=distilled or --teacher=CKPT.")
    return splits._replace(unlabelled=sample_unlabelled_texts(texts, splits, config))
