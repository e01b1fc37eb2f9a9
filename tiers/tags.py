"""The name that a FastMCP server's tag goes by."""

import hashlib
import re
from functools import lru_cache

_LONGEST = 40
_MARK = 6


@lru_cache(4096)
def tag_name(tag: str) -> str:
    """What `tag:` compares, and what a tag's tier is called: `Pet Store` gives `pet_store`.

    A name that would lose letters ends in a hash, so that it stays apart from others.
    """
    lowered = tag.strip().lower()
    name = re.sub(r"[^a-z0-9_-]+", "_", lowered).strip("_-")
    loses_letters = any(letter.isalnum() and not letter.isascii() for letter in lowered)
    if name and len(name) <= _LONGEST and not loses_letters:
        return name
    mark = hashlib.sha256(lowered.encode(errors="replace")).hexdigest()[:_MARK]
    start = name[: _LONGEST - _MARK - 1].rstrip("_") or "tag"
    return f"{start}_{mark}"
