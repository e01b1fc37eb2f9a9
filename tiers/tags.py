"""A FastMCP server's tags: where a listed tool has them, and the name that each goes by."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_NAMESPACES = ("fastmcp", "_fastmcp")
"""Keys of a tool's `_meta`. fastmcp 2 uses the second."""
_LONGEST = 40
_MARK = 6


def tags_of(definition: Mapping[str, Any]) -> frozenset[str]:
    """The tags of a tool in a `tools/list` result, as its server spells them."""
    meta = definition.get("_meta")
    tags: set[str] = set()
    for namespace in _NAMESPACES:
        fields = meta.get(namespace) if isinstance(meta, dict) else None
        listed = fields.get("tags") if isinstance(fields, dict) else None
        if isinstance(listed, list):
            tags.update(tag for tag in listed if isinstance(tag, str) and tag.strip())
    return frozenset(tags)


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
