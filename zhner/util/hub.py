"""Files of `hf://ORG/NAME[@REVISION]` repositories: from the Hugging Face cache, downloaded first if necessary."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

PREFIX = "hf://"
METADATA_TIMEOUT = 10  # Seconds.
MAX_CLIENT_TIMEOUT = 600  # Seconds. A much larger value from the environment overflows in the HTTP client.
RETRY_DELAYS = (0.5, 2.0, 6.0)  # Seconds before each further attempt.
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_DEFAULT_ENDPOINT = "https://huggingface.co"
_REVISION = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")


class DownloadError(ZhnerError):
    """The hub is unreachable, or refused the request."""


class Repository(NamedTuple):
    name: str
    revision: str | None  # A branch, a tag or a commit hash. None is the default branch.


def parse_source(source: str) -> Repository:
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    name, separator, revision = source.removeprefix(PREFIX).rstrip("/").partition("@")
    try:
        validate_repo_id(name)
        if not separator or _REVISION.fullmatch(revision):
            return Repository(name, revision or None)
    except HFValidationError:
        pass
    raise ZhnerError(
        f"{source} is not a model name. Write {PREFIX}ORG/NAME or {PREFIX}ORG/NAME@REVISION, "
        f"as in {PREFIX}google-bert/bert-base-chinese."
    )


def find_cached_file(source: str, filenames: Sequence[str]) -> Path | None:
    """The first of `filenames` that is in the cache. Makes no request."""
    from huggingface_hub import try_to_load_from_cache

    name, revision = parse_source(source)
    paths = (try_to_load_from_cache(name, filename, revision=revision) for filename in filenames)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def find_remote_file(source: str, filenames: Sequence[str]) -> tuple[str, int] | None:
    """The first of `filenames` that the repository has, and its size in bytes (0 if the server omits it)."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    name, revision = parse_source(source)
    for filename in filenames:
        url = hf_hub_url(name, filename, revision=revision)
        if metadata := _send_request(url, lambda url=url: get_hf_file_metadata(url, timeout=METADATA_TIMEOUT)):  # type: ignore[misc]
            return filename, metadata.size or 0
    return None


def fetch_file(source: str, filenames: Sequence[str]) -> Path | None:
    """The first of `filenames` that is in the cache, or else the first that the repository has, or else None."""
    from huggingface_hub import constants, hf_hub_download, hf_hub_url

    if cached_path := find_cached_file(source, filenames):
        return cached_path
    if not (remote_file := find_remote_file(source, filenames)):
        return None
    (name, revision), (filename, size) = parse_source(source), remote_file
    url = hf_hub_url(name, filename, revision=revision)
    logger.info(f"Downloading {url} ({size / 1e6:.1f} MB) to {constants.HF_HUB_CACHE}")
    return _send_request(url, lambda: Path(hf_hub_download(name, filename, revision=revision)))


def _configure_client() -> None:
    """The client reads these constants at each request, and has no parameter for them."""
    from huggingface_hub import constants

    if constants.ENDPOINT != _DEFAULT_ENDPOINT:
        constants.HF_HUB_DISABLE_XET = True  # Xet storage is on another host, which would bypass the mirror.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_CLIENT_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_CLIENT_TIMEOUT)


def _send_request(url: str, request: Callable[[], Result]) -> Result | None:
    """The result of `request`, retried after a transient status; None if the repository lacks the file."""
    from huggingface_hub.utils import EntryNotFoundError, LocalEntryNotFoundError

    _configure_client()
    delays = list(RETRY_DELAYS)
    while True:
        try:
            return request()
        except Exception as error:  # Network errors share no base class: the hub's versions use different clients.
            if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
                return None
            status_code = _get_status_code(error) or _get_status_code(error.__cause__)
            if status_code not in _TRANSIENT_STATUS_CODES or not delays:
                raise DownloadError(
                    f"cannot download {url} ({type(error).__name__}: {' '.join(str(error).split())}).\n"
                    "Check the name, the revision and the network, or set HF_ENDPOINT to a mirror of the hub."
                ) from None
            logger.info(f"{url} answered with status {status_code}. Retrying in {delays[0]:g} s.")
            time.sleep(delays.pop(0))


def _get_status_code(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
