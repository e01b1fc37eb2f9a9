"""What a failed HTTP response says: its reason, and how long to wait."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

_REASON_CHARACTERS = 300
_LONGEST_WAIT_SECONDS = 3600
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def describe(response: httpx2.Response, body: str) -> str:
    """A clause with the status and the server's own reason. `body` must be masked already, because it is cut."""
    status = f"answered HTTP {response.status_code} {response.reason_phrase}".strip()
    try:
        reason = _reason_in(json.loads(body)) or body
    except (ValueError, RecursionError):
        reason = without_markup(body) if "html" in response.headers.get("content-type", "") else body
    reason = " ".join(reason.split()).rstrip(".")
    if len(reason) > _REASON_CHARACTERS:
        reason = reason[:_REASON_CHARACTERS] + "…"
    return f"{status}: {reason}" if reason and reason != response.reason_phrase else status


def without_markup(page: str) -> str:
    return _MARKUP.sub(" ", page)


def retry_after(response: httpx2.Response) -> float:
    """The header gives seconds or a date. Without it, or on a status that does not take it, this is 0."""
    value, seconds = response.headers.get("retry-after", "").strip(), 0.0
    if response.status_code in (403, 429, 503):
        with suppress(ValueError, OverflowError):
            is_number = re.fullmatch(r"[0-9.]+", value)
            seconds = float(value) if is_number else parsedate_to_datetime(value).timestamp() - time.time()
    return min(max(seconds, 0), _LONGEST_WAIT_SECONDS)


def _reason_in(value: Any) -> str:
    """The fields of JSON-RPC, OAuth and RFC 9457 errors."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    reasons = (_reason_in(value.get(name)) for name in ("error_description", "message", "detail", "error", "title"))
    return next(filter(None, reasons), "")
