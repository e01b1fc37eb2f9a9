"""Proposals: writes that wait for a decision. A proposal's `kind` is its status."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from slots.errors import ArgumentError, ToolError
from slots.memory.context.sources import PENDING
from slots.memory.facts.promotion import PROMOTE, reverse
from slots.memory.facts.saving import find_fact, free_key, save_fact
from slots.memory.records.pages import PageType, save_page, type_meant
from slots.memory.views import missing, present, times
from slots.parameters import Id, Payload, Result, Share, Text
from slots.store.model import Record, Scope, Type, page_path
from slots.store.privacy.visibility import is_secret, strictest

if TYPE_CHECKING:
    from slots.store.space import Space

APPLIED, REJECTED, REVERTED = "applied", "rejected", "reverted"
STATUSES = (PENDING, APPLIED, REJECTED, REVERTED)
CORE_WRITE, WIKI_WRITE = "core_write", "wiki_write"


class _FactWrite(Payload):
    key: Text
    value: Text
    importance: Share | None = None


class _PageWrite(Payload):
    title: Text
    content: Text
    wiki_type: PageType | None = None
    tags: list[Text] | None = None


class _Conflict(Payload):
    resolution: Literal["supersede", "retain", "annotate"]
    keep: Text | Id | None = None
    other: Text | Id | None = None
    note: str = ""


def propose(space: Space, kind: str, payload: dict[str, Any] | None) -> Record:
    if kind == CORE_WRITE:
        fact = _FactWrite.read("payload", payload)
        key, text = fact.key, fact.value
        fields = fact.model_dump(exclude={"key", "value"}, exclude_none=True)
    else:
        page = _PageWrite.read("payload", payload)
        page_type = page.wiki_type or type_meant(space, page.title)
        key = page_path(page.title, page_type)
        text = page.content
        fields = page.model_dump(exclude={"content"}, exclude_none=True) | {"wiki_type": page_type}
    key = space.cleaned({"key": key})["key"]
    data = {"kind": kind, "key": key, "fields": fields}
    return space.add(Type.PROPOSAL, operation="propose", kind=PENDING, title=key, body=text, data=data)


def view(proposal: Record, now: float) -> Result:
    """A proposal as results show it. One that repeats a withheld value goes without its text."""
    with_text = proposal.is_shown(now)
    is_fact = proposal.data.get("kind") == CORE_WRITE
    payload = present(key=proposal.title) if is_fact else {}
    payload |= proposal.data.get("fields", {})
    if with_text:
        payload["value" if is_fact else "content"] = proposal.body
    return {
        "id": proposal.id,
        "kind": proposal.data.get("kind"),
        "status": proposal.kind,
        "payload": payload,
        **present(private=not with_text),
        **times(proposal),
    }


def find_proposal(space: Space, proposal_id: int, status: str) -> Record:
    proposal = space.get(Type.PROPOSAL, proposal_id, Scope.LIVE)
    if proposal is None:
        raise missing("proposal", proposal_id, "Action 'list' shows the ids")
    if proposal.kind != status:
        raise ToolError(f"Proposal {proposal.id} is {proposal.kind}; this action needs one that is {status}.")
    return proposal


def apply(space: Space, proposal: Record, key: str | None = None, **more: Any) -> Record:
    fields = proposal.data["fields"] | more
    secrecy = space.withheld.secrecy_in(proposal.body)
    if proposal.data["kind"] == CORE_WRITE:
        if is_secret(secrecy):
            fields["visibility"] = strictest(secrecy, fields.get("visibility", secrecy))
            space.withheld.kept_secret.add(key or proposal.title)
        written = save_fact(space, key or proposal.title, proposal.body, **fields)
    elif is_secret(secrecy):
        raise ToolError(
            f"Proposal {proposal.id} repeats a private or hidden fact, which its page would show. Reject it, or make "
            "that fact visible first."
        )
    else:
        written = save_page(space, fields.pop("title"), proposal.body, fields.pop("wiki_type"), **fields)
    space.of(proposal).update(
        proposal, operation=APPLIED, kind=APPLIED, data={**proposal.data, "batch": space.transaction.batch}
    )
    return written


def revert(space: Space, proposal: Record) -> list[Record]:
    written = Type.FACT if proposal.data["kind"] == CORE_WRITE else Type.PAGE
    restored = reverse(
        space, space.history.find(written, batch=proposal.data["batch"]), "revert", over_later_edits=False
    )
    space.update(proposal, operation=REVERTED, kind=REVERTED)
    return restored


def revert_transition(space: Space, transition_id: int) -> Record:
    change = space.in_layer(None).history.get(transition_id)
    if change is None or change.operation != PROMOTE:
        raise missing("transition", transition_id, "memory_history lists them with the operation 'promote'")
    return reverse(space.in_layer(change.layer), [change], "revert", over_later_edits=False)[0]


def settle_conflict(space: Space, proposal_id: int, payload: dict[str, Any] | None) -> Result:
    """Settle two facts, or a pending proposal and the fact that it would overwrite."""
    conflict = _Conflict.read("payload", payload)
    if conflict.resolution == "annotate" and not conflict.note.strip():
        raise ArgumentError("`annotate` needs `note` in the payload.")
    if proposal_id:
        proposal = find_proposal(space, proposal_id, PENDING)
        if proposal.data["kind"] != CORE_WRITE:
            raise ToolError(f"Proposal {proposal.id} writes a page. Use action 'decide' for it.")
        other = find_fact(space, proposal.title)
        if conflict.resolution == "supersede":
            return {"status": conflict.resolution, "kept": [apply(space, proposal).key]}
        # It was meant for that key, so it is as private as that key is.
        withheld = {}
        if is_secret(other.visibility):
            withheld["visibility"] = other.visibility
        keep = apply(space, proposal, free_key(space, proposal.title, proposal.body), **withheld)
    elif conflict.keep is None or conflict.other is None:
        raise ArgumentError("`conflict` needs `proposal_id`, or `keep` and `other` (fact keys or ids) in the payload.")
    else:
        keep, other = find_fact(space, conflict.keep), find_fact(space, conflict.other)
        if keep.id == other.id:
            raise ArgumentError("`keep` and `other` are the same fact. Name two.")
    if conflict.resolution == "supersede":
        return {"status": "supersede", "kept": [keep.key], "archived_ids": [space.remove(other, "supersede").id]}
    if conflict.resolution == "annotate":
        for fact in (keep, other):
            space.update(fact, operation="annotate", data={**fact.data, "note": conflict.note})
    space.links.add(keep, other, "coexists_with")
    return {"status": conflict.resolution, "kept": [keep.key, other.key]}
