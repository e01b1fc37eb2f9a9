"""The lines around the memories in a hook's context, and recognising that context when it is pasted back."""

import re
from collections.abc import Sequence

from slots.store.model import Type

HEADING = "From Ariel's memory:"
_NOTE = "[Ariel] "
_LONGEST_ITEM_END = 80
_LABEL = re.compile(r"## [a-z_]+")
_ITEM_END = re.compile(rf"\[(?:agent )?(?:{'|'.join(Type)}) \d+, \d{{4}}-\d\d-\d\d[^\]]{{0,20}}\]$")


def framed(markdown: str, notes: Sequence[str]) -> str:
    lines = [HEADING, markdown] if markdown else []
    return "\n".join([*lines, *(_NOTE + note for note in notes)])


def without_context(text: str) -> str:
    """Also a part of a context goes: each item ends in its record's type, id and date."""
    kept: list[str] = []
    item_start = None
    is_in_context = False
    for line in text.split("\n"):
        bare = line.strip().lstrip("> ")
        if HEADING in line:
            kept.append(line.partition(HEADING)[0])
            item_start, is_in_context = None, True
        elif _ITEM_END.search(bare[-_LONGEST_ITEM_END:]):
            if item_start is not None and (is_in_context or not bare.startswith("- ")):
                del kept[item_start:]
            if kept and _LABEL.fullmatch(kept[-1].strip().lstrip("> ")):
                kept.pop()
            item_start = None
        elif not bare.startswith(_NOTE):
            if bare.startswith("- ") and (item_start is None or not is_in_context):
                item_start = len(kept)
            elif item_start is None and not _LABEL.fullmatch(bare):
                is_in_context = False
            kept.append(line)
    return "\n".join(kept)
