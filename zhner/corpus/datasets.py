"""Public corpora that `--dataset` downloads once, from pinned commits, and checks against their SHA-256."""

from __future__ import annotations

import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

HOST = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "ZHNER_DATASET_MIRROR"
CACHE_VARIABLE = "ZHNER_CACHE"
TIMEOUT = 15.0  # seconds of silence from the server


class Dataset(NamedTuple):
    directory: str  # OWNER/REPOSITORY/COMMIT[/DIRECTORY] on GitHub
    files: dict[str, str]  # name to SHA-256: train, dev, test
    credit: str
    terms: str


DATASETS = {
    "peoples_daily": Dataset(
        directory="zjy-ucas/ChineseNER/48e1007e60194c13377f8ce612c505d484b18c7d/data",
        files={
            "example.train": "fbacf4110b131354270b7ff470c88eb84645f0ed8df30c3e409dde437cb45e70",
            "example.dev": "7d8e6fcd1745e6adcb99d90307d84c3a0f9f8ff5ee6fe62ca27646cb765fc38a",
            "example.test": "233299005f941a4b055e38aadcf3ee853e44bc1f88166078d3b52b26b77ea362",
        },
        credit="labelled by Microsoft Research Asia (a sample of the MSRA training set), from zjy-ucas/ChineseNER",
        terms="none stated",
    ),
    "resume": Dataset(
        directory="jiesutd/LatticeLSTM/24d17f4270f11d2f75046789d8b67eaa2b907dce/ResumeNER",
        files={
            "train.char.bmes": "93b9bb0be5dd4730121587f9dc1378de3fbbe55cba1c575edec271f822c27be7",
            "dev.char.bmes": "1b0d67153e6e8543e9444936ed1b107bd843078c282533898085e1a9aa293952",
            "test.char.bmes": "c4a9f42622819a4b59f66e184d446ebfa89b2f1dbba06e11d70675e59fe7e79b",
        },
        credit="labelled by Zhang and Yang (2018), from jiesutd/LatticeLSTM",
        terms="none stated",
    ),
    "weibo": Dataset(
        directory="hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data",
        files={
            "weiboNER_2nd_conll.train": "4e8954c54ab33b0afc9a8abb85715c47422645cc6d1b49fdb24540f4a427e997",
            "weiboNER_2nd_conll.dev": "e72730d83aac680505280b6301c879b3ba470d29ac308979d48cdc58ee4907cc",
            "weiboNER_2nd_conll.test": "faaf6c0ebde5348b935cfd5c89f0f22c9e0779d60667d8b5efbc647b6707d50e",
        },
        credit="labelled by Peng and Dredze (2015) and revised by Hangfeng He, from hltcoe/golden-horse",
        terms="labels CC BY-SA 3.0; text under Weibo's terms",
    ),
    "uner": Dataset(
        directory="UniversalNER/UNER_Chinese-GSDSIMP/1f0307599dece7b83f4cba90ce9b63ef37a7b162",
        files={
            "zh_gsdsimp-ud-train.iob2": "a03b5260c3d960aa711ff5f12b797de5c7d7f412563593c173cd0e7135001db5",
            "zh_gsdsimp-ud-dev.iob2": "8aeab3ac662468e258a65f887844c50cee8311cb080b60a421ff7aa8a05e8032",
            "zh_gsdsimp-ud-test.iob2": "f1d8faa790d914fe01a24627874c8e7fad9c40b54742f5aefab5ba3f7c8edede",
        },
        credit="labelled by Universal NER, from UniversalNER/UNER_Chinese-GSDSIMP",
        terms="CC BY-SA 4.0",
    ),
}


def fetch_dataset(name: str) -> tuple[Path, Path, Path]:
    """The train, dev and test files of a dataset. Only those that the cache lacks are downloaded."""
    if name not in DATASETS:
        raise ZhnerError(f"--dataset={name} is unknown. Choose one of: {', '.join(DATASETS)}.")
    import pooch

    dataset = DATASETS[name]
    logger.info("Dataset %s: %s. Terms: %s.", name, dataset.credit, dataset.terms)
    cache = Path(os.path.expanduser(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("zhner"))).absolute() / name
    base = (os.environ.get(MIRROR_VARIABLE) or HOST).rstrip("/")
    missing = {
        file: f"{base}/{dataset.directory}/{file}"
        for file, sha256 in dataset.files.items()
        if not _is_intact(cache / file, sha256)
    }
    download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)
    for file, url in list(missing.items()):
        try:
            pooch.retrieve(url, dataset.files[file], fname=file, path=cache, downloader=download)
        except (OSError, ValueError) as error:  # requests raises the first, a wrong checksum the second
            raise ZhnerError(_format_download_error(error, missing, cache)) from None
        del missing[file]
    train, dev, test = (cache / file for file in dataset.files)
    return train, dev, test


def _is_intact(path: Path, sha256: str) -> bool:
    import pooch

    try:
        return pooch.file_hash(str(path)) == sha256
    except OSError:
        return False


def _format_download_error(error: Exception, missing: dict[str, str], cache: Path) -> str:
    """Why the first of the `missing` files (name to URL) failed, and how to get all of them manually."""
    lines = [f"cannot download {next(iter(missing))} ({error}).", "Get these files another way, then run this again:"]
    for file, url in missing.items():
        note = " (the file now there has the wrong checksum)" if os.path.isfile(cache / file) else ""
        lines += [f"  {url}", f"    save as {cache / file}{note}"]
    lines.append(f"Or set {MIRROR_VARIABLE} to a mirror of {HOST}, or {CACHE_VARIABLE} to another cache directory.")
    return "\n".join(lines)
