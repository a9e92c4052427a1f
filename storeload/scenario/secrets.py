"""Keeps credentials out of logs, results, pages and the link to workers."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

MASK = "***"
_SECRET_NAME = re.compile(
    r"key|secret|token|passw|auth|credential|sas|sig(?!nature_version)|cookie|connection_string", re.I
)
_SECRET_TABLES = ("headers", "params")
_GCSFS_TOKEN_MODES = ("anon", "google_default", "cloud", "cache")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")
_SHORTEST_SECRET = 6  # Masking a shorter value would garble ordinary words.


def _is_secret(name: str, value: object) -> bool:
    if value is None or isinstance(value, bool) or (name == "token" and value in _GCSFS_TOKEN_MODES):
        return False
    holds_login = isinstance(value, str) and _LOGIN.search(value) is not None
    return holds_login or name in _SECRET_TABLES or _SECRET_NAME.search(name) is not None


def masked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with each secret replaced by a mask."""
    return {
        name: MASK if _is_secret(name, value) else masked(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
    }


def public(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without their secrets."""
    return {
        name: public(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
        if not _is_secret(name, value)
    }


def _secret_values(options: Mapping[str, Any], within_secret: bool = False) -> Iterator[str]:
    for name, value in options.items():
        secret = within_secret or _is_secret(name, value)
        if isinstance(value, Mapping):
            yield from _secret_values(value, secret)
        elif secret:
            yield str(value)


def scrub(text: str, options: Mapping[str, Any]) -> str:
    """Text from a library or server, which may quote a credential or a signed URL, made safe to show."""
    values = [*_secret_values(options), *(os.environ.get(name, "") for name in _SECRET_VARIABLES)]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, MASK)
    return re.sub(r"(://[^\s?]+\?)[^\s'\"]+", rf"\1{MASK}", _LOGIN.sub(f"{MASK}@", text))
