"""Saving and finding wiki pages, and keeping their `[[Title]]` links true."""

from __future__ import annotations

import re
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Any, Literal

from slots.errors import ToolError
from slots.memory.views import excerpt, required
from slots.search.text.terms import fold, query_terms, terms
from slots.store.model import Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

ThoughtType = Literal[
    "diary", "relationships", "desires", "aspirations", "work_notes", "preferences", "retrospective", "skill",
    "project_spec", "decision_log", "error_analysis", "personality_evolution", "emotional_context", "wiki_agent",
    "learning_journal", "principle_log",
]  # fmt: skip
PageType = Literal["concept", ThoughtType]
MENTIONS = "mentions"
_WINDOW = 120
_MENTION = re.compile(r"\[\[([^\[\]\n]{1,500})\]\]")
_PATH_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "\\": "%5C"})


def path_of(title: str, page_type: str) -> str:
    """The title itself is in the path, so different titles never share one."""
    return f"{page_type}/{title.strip().translate(_PATH_ESCAPES)}"


def save_page(space: Space, title: str, content: str, page_type: str, **fields: Any) -> Record:
    title = title.strip()
    page = space.put(Type.PAGE, path_of(title, page_type), title=title, kind=page_type, body=content, **fields)
    relink(space, page)
    return page


def add_to_page(space: Space, title: str, text: str, page_type: str | None) -> Record:
    """Store a text without replacing another: after what the titled page has, or on a page named by its opening."""
    stored = space.cleaned({"body": text})["body"]
    if not title:
        opening = excerpt(stored.strip().lstrip("# ").partition("\n")[0], length=60) or "Note"
        titles = chain([opening], (f"{opening} ({number})" for number in count(2)))
        title = next(t for t in titles if all(page.body == stored for page in space.find(Type.PAGE, title=t)))
    if page_type is None:
        namesakes = space.find(Type.PAGE, title=title, limit=2)
        page_type = namesakes[0].kind if len(namesakes) == 1 else "work_notes"
    page = space.by_key(Type.PAGE, path_of(title, page_type))
    if page and f"\n\n{stored}\n\n" in f"\n\n{page.body}\n\n":
        return page
    return save_page(space, title, f"{page.body}\n\n{text}" if page else text, page_type)


def relink(space: Space, page: Record) -> None:
    """Link the page to those it mentions, and those that mention it to the page."""
    mentioned = mentioned_titles(page.body)
    targets = space.find(Type.PAGE, where=lambda other: fold(other.title) in mentioned) if mentioned else []
    space.links.drop(page, MENTIONS, keep=[target.id for target in targets])
    pairs = [(page, target) for target in targets] + [(origin, page) for origin in mentioning(space, Type.PAGE, page)]
    for origin, target in pairs:
        if origin.id != target.id:
            space.links.add(origin, target, MENTIONS)


def mentioned_titles(text: str) -> set[str]:
    """Folded titles. `[[Title|label]]` and `[[Title#part]]` count, as does a title that holds those signs."""
    whole = _MENTION.findall(text)
    return {fold(title.strip()) for name in whole for title in (name, re.split(r"[|#]", name)[0])}


def mentioning(space: Space, type: str, page: Record) -> list[Record]:
    title = fold(page.title)
    return space.find(type, containing="[[", where=lambda record: title in mentioned_titles(record.body))


def find_page(space: Space, name: str) -> Record:
    """The page with this path, or the only one with this title."""
    name = name.strip()
    return required(space, partial(_page_named, name), "page", name, "wiki_list and wiki_search show the paths")


def _page_named(name: str, space: Space) -> Record | None:
    if page := space.by_key(Type.PAGE, name):
        return page
    folded = fold(name)
    pages = space.find(Type.PAGE, title=name) or space.find(Type.PAGE, where=lambda page: fold(page.title) == folded)
    if len(pages) > 1 and space.layer:
        raise ToolError(f"Several pages have that title. Give one path: {', '.join(str(page.key) for page in pages)}.")
    return next(iter(pages), None)


def snippet(record: Record, query: str, length: int = 240) -> str:
    """The part of the text where most of the query's words stand together."""
    wanted, body = set(query_terms(query)), record.body
    if len(body) <= length or not wanted:
        return excerpt(body, 0, length)
    openings = [term[:-1] or term for term in wanted]  # stemming may change a word's last letter
    best, most = 0, 0
    for start in range(0, len(body), _WINDOW // 2):
        window = body[start : start + _WINDOW]
        folded = fold(window)
        # Counting substrings first spares most of a long page the stemmer.
        if sum(opening in folded for opening in openings) <= most:
            continue
        if (found := len(wanted.intersection(terms(window)))) > most:
            best, most = start, found
            if most == len(wanted):
                break
    return excerpt(body, best, length)
