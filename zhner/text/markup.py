"""Finding the markup and the addresses in raw text."""

from __future__ import annotations

import html
import re
import string
from collections.abc import Collection, Iterator
from typing import NamedTuple

from zhner.text.kernels import ADDRESS, FORMATTING, MARK, SEPARATOR

# Each rule's name, and the characters that a text must have for the rule to apply.
RULE_TRIGGERS = {"tag": "<>", "reference": "&;", "emphasis": "*", "code": "`", "url": "/", "email": "@"}

_BLOCK_ELEMENT = re.compile(
    "address|article|aside|blockquote|body|br|caption|d[dlt]|div|figcaption|footer|h[1-6r]|head|header|html|li|nav|"
    "[ou]l|option|p|pre|section|table|tbody|t[dhr]|thead|title"
)
_INLINE_ELEMENT = re.compile("[abisu]|big|code|del|em|font|img|mark|small|span|strong|su[bp]")
# Every pattern begins with a literal, which `re` scans for quickly, and bounds its repeats, so time is linear.
_TAG = re.compile(r"<(?:(/?)([A-Za-z][A-Za-z0-9:_-]{0,40})(\s[^<>\0=]{1,200}=[^<>\0]{0,2000})?\s?/?|![^<>\0]{2,2000})>")
_REFERENCE = re.compile(r"&(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_EMPHASIS = re.compile(r"\*\*[^\s*\0][^*\n\0]{0,200}\*\*")
_CODE = re.compile(r"`[^`\n\0]{1,200}`")
URL_MIDDLE, URL_END = "[A-Za-z0-9._~:/?#@!$&*+,;=%|-]", "[A-Za-z0-9/=_#-]"
EMAIL_DOMAIN = r"@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
_URL_BODY = URL_MIDDLE + "{0,2000}" + URL_END
_SCHEME_URL = re.compile("://" + _URL_BODY)
_WWW_URL = re.compile(r"www\.(?<![A-Za-z0-9/]www\.)" + _URL_BODY)
_EMAIL_DOMAIN = re.compile(EMAIL_DOMAIN)
_EMAIL_LOCAL_CHARACTERS = string.ascii_letters + string.digits + "._%+-"


class Markup(NamedTuple):
    """Characters `start` to `end` take `character_class`. `key` names the rule, as in `url` or `tag:sub`."""

    key: str
    start: int
    end: int
    character_class: int
    replacement: str = ""  # The character that stands for the whole of it, if any.


def _extend_start(text: str, start: int, characters: str, limit: int) -> int:
    prefix = text[max(0, start - limit) : start]
    return start - len(prefix) + len(prefix.rstrip(characters))


def _iterate_addresses(text: str) -> Iterator[Markup]:
    for match in _SCHEME_URL.finditer(text) if "/" in text else ():
        yield Markup("url", _extend_start(text, match.start(), string.ascii_letters, 5), match.end(), ADDRESS)
    for match in _WWW_URL.finditer(text) if "w" in text else ():
        yield Markup("url", *match.span(), ADDRESS)
    for match in _EMAIL_DOMAIN.finditer(text) if "@" in text else ():
        if (start := _extend_start(text, match.start(), _EMAIL_LOCAL_CHARACTERS, 64)) < match.start():
            yield Markup("email", start, match.end(), ADDRESS)


def _iterate_formatting(text: str) -> Iterator[Markup]:
    for match in _REFERENCE.finditer(text) if "&" in text else ():
        if len(char := html.unescape(match[0])) == 1:
            yield Markup("reference", *match.span(), MARK, char)
    for key, pattern, delimiter in (("emphasis", _EMPHASIS, "**"), ("code", _CODE, "`")):
        for match in pattern.finditer(text) if delimiter[0] in text else ():
            yield Markup(key, match.start(), match.start() + len(delimiter), FORMATTING)
            yield Markup(key, match.end() - len(delimiter), match.end(), FORMATTING)
    for match in _TAG.finditer(text) if "<" in text else ():
        name = (match[2] or "!").lower()
        if _BLOCK_ELEMENT.fullmatch(name):
            yield Markup(f"tag:{name}", *match.span(), SEPARATOR)
        elif _INLINE_ELEMENT.fullmatch(name) or match[1] or match[3] or name == (match[2] or "!"):  # Not <IBM>.
            yield Markup(f"tag:{name}", *match.span(), FORMATTING)


def find_markup(text: str, disabled_rules: Collection[str] = ()) -> list[Markup]:
    """Where two overlap, as a URL does with the tag that contains it, the later one in the list applies."""
    return [
        markup
        for markup in (*_iterate_addresses(text), *_iterate_formatting(text))
        if markup.key not in disabled_rules and markup.key.partition(":")[0] not in disabled_rules
    ]
