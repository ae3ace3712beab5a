"""The schemas of requests and responses, and the validation of a request."""

from __future__ import annotations

import json
from typing import Annotated, Any

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from zhner.server.limits import MAX_BODY_BYTES

MAX_TEXT_COUNT = 100_000
_EXAMPLE = '{"texts": ["我住在北京"]}'
_MESSAGES_BY_ERROR_TYPE = {  # Replacements for those of pydantic's messages that give no remedy.
    "extra_forbidden": "unknown field. Choose from texts, scores, min_score",
    "missing": f"missing. Send {_EXAMPLE}",
    "model_type": f"not a JSON object. Send {_EXAMPLE}",
    "string_unicode": "holds a lone surrogate. Remove it, or split the text between code points",
    "too_long": f"over the limit of {MAX_TEXT_COUNT:,} texts. Send several requests",
}


class TagRequest(BaseModel):
    """An option that is absent or null keeps the value that the server was started with."""

    model_config = ConfigDict(strict=True, extra="forbid", json_schema_extra={"examples": [json.loads(_EXAMPLE)]})

    # pydantic detects lone surrogates only in a string whose length it has to check.
    texts: list[Annotated[str, Field(max_length=MAX_BODY_BYTES)]] = Field(max_length=MAX_TEXT_COUNT, fail_fast=True)
    scores: bool | None = Field(None, description="Add each entity's probability.")
    min_score: float | None = Field(None, ge=0, le=1, description="Drop the entities that are less probable.")

    def get_options(self) -> dict[str, Any]:
        """The keywords for `Tagger.with_options`."""
        return self.model_dump(exclude={"texts"}, exclude_none=True)


class Entity(BaseModel):
    """Offsets count the code points of the text, and `end` is exclusive."""

    word: str
    start: int
    end: int
    type: str
    score: float | None = Field(None, description="From 0 to 1. Present only when scores are on.")


class Record(BaseModel):
    text: str
    entities: list[Entity]


class Health(BaseModel):
    status: str
    version: str = Field(description="The version of zhner.")
    arch: str
    types: list[str] = Field(description="Every entity type that the server can return.")


class ErrorResponse(BaseModel):
    detail: str = Field(description="The invalid field and the remedy. It never quotes a text.")


def parse_request(body: bytes) -> TagRequest:
    try:
        value = json.loads(body)  # Faster parsers stop at a lone surrogate, and cannot say which field holds it.
    except UnicodeDecodeError as error:
        raise HTTPException(400, f"body: byte {error.start} is not valid UTF-8. Encode it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"body: not valid JSON ({error}). Send {_EXAMPLE}.") from None
    try:
        return TagRequest.model_validate(value)
    except ValidationError as error:
        messages = (
            f"{_format_location(item['loc'])}: {_MESSAGES_BY_ERROR_TYPE.get(item['type'], item['msg'])}."
            for item in error.errors(include_url=False, include_context=False, include_input=False)[:3]
        )
        raise HTTPException(422, " ".join(messages)) from None


def _format_location(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else key[:40] for key in location) or "body"
