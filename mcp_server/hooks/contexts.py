"""What the agent is given at a start and at a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mcp_server.hooks.session import stamp
from slots.memory.capture.auto_save import LONGEST_REQUEST, fact_of_request
from slots.memory.capture.screening import is_shortened
from slots.memory.context import relevance, sources
from slots.memory.context.framing import framed
from slots.memory.context.join_notice import join_notice
from slots.memory.context.token_budget import CHARACTERS_PER_TOKEN, Packer, items_of
from slots.store.model import Record
from slots.store.space import Space

GUIDANCE = (
    "When the user states a rule, preference, decision or fact that will hold in later sessions, even in passing, call "
    "Ariel's `think` at once, with `kind` so that it lasts. For a correction give only the new rule, and `replaces` "
    "with the old one's id. Save no password or PIN, and no remark about the moment or the task in hand. If a reply "
    "repeats a password or PIN, call it one, which keeps that reply out of memory."
)
WOKEN = "This is what `wake_up` gives, so do not call it."
HOLDS_EVERYWHERE = (
    "`replaces` ends a memory marked `everywhere` in all projects. To correct it for all, add everywhere=true. For an "
    "exception in this project, leave out `replaces`."
)
NOT_STORED = "This prompt, or its <private> part, was not stored. Do not save what the user keeps out of memory."
NO_SUMMARY = (
    "This session may hold a password or confidential text, so no more of it is summarised. What the user "
    "wants to last needs `think`."
)
RETRACTED = (
    "The summary of the turn before is deleted too. If the user means something that was saved as a memory, or said "
    "earlier, erase it with `forget` and shadow_bin=false."
)
WILL_BE_SAVED = "The request to remember will be saved once the store is free. Do not save it again."
MASKED = (
    "What looks like a credential in the request to remember is masked, and is not saved. Tell the user so. "
    "If it was none, save it in other words with `think`."
)
LEFT_TO_AGENT = (
    "A request to remember was NOT saved, since this prompt may give a password. Save it now with Ariel's `think` "
    "and a `kind` such as rule. Leave out any password, PIN or code. Tell the user of whatever is not saved."
)
_SAVED = (
    "The request to remember is saved as fact {id}; do not save it again. Only if it outdates another memory, or is "
    'unclear alone, call `think` with a better text and replaces="{id}" or "{id},OTHER_ID". If it holds a password '
    'or PIN, erase it with `forget`, key="{key}" and shadow_bin=false, and tell the user.'
)
_CUT = f"Fact {{id}} is cut to {LONGEST_REQUEST} characters. Replace it with a summary, or save the whole as a page."
_NOT_SAVED = "The request to remember is not saved, or is withheld: it repeats a private value, or awaits a review."
_OMITTED = "{} more did not fit. Ariel's `dream` tool finds them."
_START_BUDGET, _PROMPT_BUDGET = 2000, 600


@dataclass(frozen=True)
class Occasion:
    """What a context is for."""

    is_start: bool = False
    prompt: str = ""
    own_sessions: Sequence[str] | None = None
    """For a session that goes on, the keys of the only summaries that it gets."""
    requests: Sequence[str] = ()
    """Those of the prompt, once the store has had them."""
    notes: Sequence[str] = ()
    given: frozenset[str] = frozenset()


@dataclass(frozen=True)
class HookContext:
    """A context, and the stamps of the memories that the model knows by it."""

    text: str
    given: list[str] = field(default_factory=list)


def context_for(space: Space, occasion: Occasion, most_characters: int) -> HookContext:
    saved, notes = _confirmations(space, occasion.requests)
    if occasion.is_start:
        notes += filter(None, [join_notice(space.transaction)])
    known = occasion.given.union(map(stamp, saved))
    budget = min(_START_BUDGET if occasion.is_start else _PROMPT_BUDGET, most_characters // CHARACTERS_PER_TOKEN)
    while True:
        packer = Packer(space, budget, is_known=lambda record: stamp(record) in known)
        _pack(space, packer, occasion)
        text = framed(packer.markdown, [*_notes_on(packer, occasion), *occasion.notes, *notes])
        # Clients written in JavaScript count UTF-16 units, of which an emoji takes two.
        if len(text.encode("utf-16-le")) <= 2 * most_characters or not budget:
            packed = [item.record for block in packer.blocks for item in block.items]
            return HookContext(text, [stamp(record) for record in (*saved, *packed)])
        budget = budget * 3 // 4


def _pack(space: Space, packer: Packer, occasion: Occasion) -> None:
    if occasion.is_start:
        for_prompt = min(_PROMPT_BUDGET * CHARACTERS_PER_TOKEN, packer.room // 2) if occasion.prompt else 0
        packer.room -= for_prompt
        sources.fill_wake_up(space, packer, occasion.own_sessions)
        packer.room += for_prompt
    if occasion.prompt:
        packer.pack("reminders", items_of(sources.disclosures(space, occasion.prompt)))
        packer.pack("relevant", relevance.bearing_on(space.in_layer(None), occasion.prompt))


def _notes_on(packer: Packer, occasion: Occasion) -> list[str]:
    notes = []
    if packer.omitted:
        notes.append(_OMITTED.format(packer.omitted))
    if any(item.everywhere for block in packer.blocks for item in block.items):
        notes.append(HOLDS_EVERYWHERE)
    if occasion.is_start and packer.blocks:
        notes.append(WOKEN)
    return notes


def _confirmations(space: Space, requests: Sequence[str]) -> tuple[list[Record], list[str]]:
    saved, notes = [], []
    for request in requests:
        fact = fact_of_request(space, request)
        if fact is None:
            notes.append(_NOT_SAVED)
            continue
        saved.append(fact)
        notes.append(_SAVED.format(id=fact.id, key=fact.key))
        if is_shortened(request):
            notes.append(_CUT.format(id=fact.id))
    return saved, list(dict.fromkeys(notes))
