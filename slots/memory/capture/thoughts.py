"""Where `think` puts a text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slots.errors import ArgumentError
from slots.memory.facts import superseding
from slots.memory.facts.saving import save_fact, save_unnamed_fact
from slots.memory.records import projects
from slots.memory.records.pages import add_to_page, relink
from slots.store.model import Record, Type
from slots.store.privacy.visibility import is_secret

if TYPE_CHECKING:
    from slots.store.space import Space

_LONGEST_EPISODE = 2000
_FACT_IMPORTANCE = 0.8
_OWN_DECISION_OR_LESSON = re.compile(
    r"\b(?:I(?:['’]ve| have)? (?:decided|chosen?|learn(?:ed|t)|reali[sz]ed|concluded|was wrong|made a mistake)"
    r"|I(?:['’]ll| will| should| must) (?:always|never|not)|my (?:mistake|decision|lesson|approach)"
    r"|lessons? learn(?:ed|t)|note to self|next time,? I)\b",
    re.IGNORECASE,
)


def layer_for(text: str, outdated: list[Record]) -> str:
    if outdated:
        return outdated[0].layer
    return "agent" if _OWN_DECISION_OR_LESSON.search(text) else "user"


def save(
    space: Space, text: str, kind: str | None, title: str, page_type: str | None, outdated: list[Record]
) -> list[Record]:
    """Store a text. One that replaces a fact, a project's decision or a page is of the same sort."""
    saved = []
    fields = superseding.inherited(outdated)
    project = _project_of(space, outdated)
    if project:
        saved.append(projects.add_decision(space, project, text, {}))
    if fields or (kind and not saved):
        if kind:
            fields |= {"kind": kind, "importance": max(fields.get("importance", 0), _FACT_IMPORTANCE)}
        key = fields.pop("key", None)
        if key and not space.own().by_key(Type.FACT, key):
            saved.append(save_fact(space.own(), key, text, stated=True, **fields))
        else:
            saved.append(save_unnamed_fact(space, fields["kind"], text, stated=True, **fields))
    page = next((old for old in outdated if old.type == Type.PAGE), None)
    if page and not title and not page_type:
        title, page_type = page.title, page.kind
    if page and title == page.title:
        # The replaced page may have hidden one that holds everywhere, whose text must not come back.
        saved.append(add_to_page(space.own(), title, text, page_type))
        relink(space, saved[-1])
    elif title or page_type or (not saved and len(text) > _LONGEST_EPISODE):
        saved.append(add_to_page(space, title, text, page_type))
    if not saved:
        saved.append(space.add(Type.EPISODE, body=text))
    replaces_secret = any(is_secret(old.visibility) for old in outdated if old.type == Type.FACT)
    if replaces_secret and any(new.type != Type.FACT for new in saved):
        raise ArgumentError(
            "`replaces` names a private or hidden fact, and this text would be saved where searches show it. "
            "Nothing was saved. Correct the fact with memory_remember, or forget it."
        )
    return saved


def _project_of(space: Space, outdated: list[Record]) -> Record | None:
    for old in outdated:
        if old.type == Type.DECISION:
            project, _ = projects.find_or_create(space, old.title)
            return project
    return None
