"""Choosing what `forget` acts on, erasing it, and reporting it."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from slots.call import Context
from slots.errors import ToolError
from slots.memory.facts.saving import schemas
from slots.memory.facts.superseding import REPLACES
from slots.memory.records.messages import evict_notes, shown_messages
from slots.memory.records.pages import relink
from slots.memory.views import excerpt, other_layer, present, required, scope_of
from slots.parameters import Result
from slots.store.model import EVERYWHERE, UNNAMED, WORK_TYPES, Extent, Record, Scope, Type
from slots.store.privacy.fingerprints import Repeaters
from slots.store.privacy.phrases import ERASED, Phrase
from slots.store.privacy.visibility import listed_key

if TYPE_CHECKING:
    from slots.store.space import Space

_FUZZY = (Type.FACT, Type.EPISODE, Type.NODE)
_HOLDERS = (Type.SNAPSHOT, Type.BRANCH, Type.STASH)
"""They hold older memories too, so `recent` spares them."""
_HELD = (Type.BRANCH_FACT, Type.STASHED)
"""They are erased or left alone, never binned, because their holder may be gone before an undo."""
_MAY_REPEAT = (Type.MESSAGE, Type.PROPOSAL, *_HELD)
_COPIES_OF_FACTS = (Type.SNAPSHOT, Type.BRANCH, Type.BRANCH_FACT)
_NAMED = (Type.PAGE, Type.PROJECT, Type.PROCEDURE, Type.NOTE, Type.SESSION)
_GROUPS = {
    Type.FACT: ("deleted_l4", "entries"),
    Type.EPISODE: ("deleted_l3", "episodes"),
    Type.NODE: ("deleted_graph", "graph_nodes"),
}
_MOST_PREVIEWED = 100
_AROUND_ERASED = 60


def by_key(space: Space, key: str, scope: Scope, memory_type: str | None) -> list[Record]:
    """The facts with this key, else the pages with this path. `memory_type` may name another type that has names.

    For an erasure the list is empty if only snapshots or branches still have the fact.
    """
    stored = space.cleaned({"key": key})["key"]
    types = [memory_type] if memory_type in _NAMED else [Type.FACT, Type.PAGE]
    for type in types:
        found = space.find(type, scope=scope, key=stored)
        if space.own().by_key(type, key):  # the one that holds everywhere is another record, which this hides
            return [record for record in found if not space.is_borrowed(record)]
        if found:
            return found
    if scope is Scope.ANY and memory_type not in _NAMED and is_copied(space, stored):
        return []
    what = types[0]
    return [required(space, lambda space: space.by_key(what, key), what, key, "Scope 'fuzzy' matches by text")]


def by_text(space: Space, text: str, scope: Scope) -> list[Record]:
    """The facts, episodes and nodes that hold a text as whole words."""
    phrase = Phrase(text)

    def matches(record: Record) -> bool:
        return record.key == text or any(map(phrase.is_in, _matched_texts(record)))

    return [record for type in _FUZZY for record in space.unshadowed().find(type, scope=scope, where=matches)]


def _matched_texts(record: Record) -> list[str]:
    if record.type == Type.FACT and not record.data.get(UNNAMED):
        return [record.body, record.key or ""]
    return [record.body]


def created_since(space: Space, time: float, scope: Scope) -> list[Record]:
    space = space.unshadowed()
    spared = _HOLDERS if scope is Scope.ANY else (*_HOLDERS, *_HELD)
    return [r for type in Type if type not in spared for r in space.find(type, scope=scope, created_since=time)]


def by_ids(space: Space, type: str | None, ids: list[int], scope: Scope) -> list[Record]:
    """All of them, or an error: a list with one wrong id may well have others."""
    found = {id: record for id, record in space.get_many(ids, scope).items() if type in (None, record.type)}
    absent = [str(id) for id in ids if id not in found]
    if absent:
        where = "in the bin" if scope is Scope.BINNED else "among the episodes of this layer"
        other = next((r for r in space.in_layer(None).get_many(ids, scope).values() if r.layer != space.layer), None)
        advice = "check the ids"
        if other and space.layer:
            advice = f"{other.id} is in layer '{other.layer}'"
        raise ToolError(f"Not {where}: {', '.join(absent[:20])}. Nothing was changed; {advice}.")
    return list(found.values())


def narrowed(space: Space, chosen: list[Record], memory_type: str | None, scope: Scope) -> list[Record]:
    """Those of the type, with the decisions and mappings of each project among them."""
    kept = {record.id: record for record in chosen if _is_of(memory_type, record)}
    projects = [record for record in kept.values() if record.type == Type.PROJECT]
    for project in projects:
        for type in (Type.DECISION, Type.MAPPING):
            kept |= {part.id: part for part in space.find(type, scope=scope, title=project.key)}
    return list(kept.values())


def with_predecessors(space: Space, chosen: list[Record]) -> list[Record]:
    """What a record replaced is its history, and is erased with it."""
    both_layers = space.in_layer(None)
    found = {record.id: record for record in chosen}
    pairs = both_layers.links.pairs(REPLACES)
    while older := both_layers.get_many([old for new, old in pairs if new in found and old not in found], Scope.BINNED):
        found |= older
    return list(found.values())


def changed_since(space: Space, time: float) -> int:
    """How many older records were changed since a time. Only a purge takes those changes back."""
    changed = {change.record_id for change in space.history.find(since=time) if change.before}
    return sum(record.created < time for record in space.get_many(list(changed), Scope.ANY).values())


def left_by_binning(space: Space, text: str, chosen: list[Record]) -> Result:
    """The other records that hold a text, which only an erasure changes, and those that have it in longer words."""
    phrase = Phrase(text)
    going = {record.id for record in chosen}
    counts = Counter[str]()
    within_words = 0
    for type in (*_FUZZY, Type.PAGE, Type.REFLECTION, *WORK_TYPES):
        for record in space.find(type, order=None, where=lambda it: phrase.may_be_in(f"{it.key} {it.text}")):
            if type not in _FUZZY and phrase.is_in(record.text):
                counts[record.type] += 1
            if record.id not in going:
                within_words += any(map(phrase.is_within_a_word, (record.text, *_matched_texts(record))))
    # A message that repeats a binned record is withheld with it.
    repeaters = Repeaters(chosen)
    staying = [message for message in shown_messages(space) if not repeaters.includes(message.body)]
    counts.update(message.type for message in staying if phrase.is_in(message.body))
    result = present(remaining=present(inside_longer_words=within_words))
    if counts:
        result |= {"still_in": dict(counts), "hint": "shadow_bin=false also erases the text inside those."}
    return result


def erase(space: Space, chosen: list[Record], *, text: str, key: str, memory_type: str | None, preview: bool) -> Result:
    """Erase the chosen records, and `text` wherever else it stands. A preview does the same, and undoes it."""
    from slots.store.privacy.erasure import Erasure, rehearsal  # listing tools must load no SQL
    from slots.store.privacy.holders import count_holders, count_repeaters, projects_named

    erasure = Erasure(space)
    other_projects = space.in_layer(None).other_projects()
    remaining: Result = {}
    if not text:
        remaining["earlier_versions"] = _predecessors_elsewhere(space, chosen)
    with rehearsal(space) if preview else nullcontext():
        if text:
            erasure.text(text, chosen, lambda record: _is_of(memory_type, record) or _holds_facts(memory_type, record))
        elif key and memory_type not in _NAMED:
            erasure.records(chosen, key=space.cleaned({"key": key})["key"])
        else:
            erasure.records(chosen, key=None)
        erasure.finish(text)
        if text:
            other = other_layer(space)
            if memory_type:
                remaining["other_types"] = count_holders(space, text).total()
            remaining["inside_longer_words"] = len(erasure.within_words)
            remaining[f"{other.layer}_layer"] = count_holders(other, text).total()
            remaining["project_names"] = projects_named(space, text)
            elsewhere = count_holders(other_projects, text)
        else:
            remaining["records_with_the_same_text"] = count_repeaters(space, erasure.values).total()
            elsewhere = count_repeaters(other_projects, erasure.values)
        remaining["other_projects"] = {space.transaction.projects.name_of(it): n for it, n in elsewhere.items()}
    similar = [record for record in erasure.similar.values() if space.extent.covers(record.project)]
    remaining["similar_records"] = _without_erased_keys(space, _names(similar), text)
    redacted = list(erasure.redacted.values())
    result = present(deleted_copies=len(erasure.copies), redacted=dict(Counter(record.type for record in redacted)))
    copies = _without_erased_keys(space, _names(erasure.copies), text)
    result |= present(copies=copies, redacted_records=_names(redacted))
    if not preview:
        keeps_a_copy = remaining.get("other_types") or (erasure.similar and not text)
        result["erased"] = not keeps_a_copy
    return result | present(redacted_changes=erasure.changes) | {"remaining": present(**remaining)}


def _predecessors_elsewhere(space: Space, chosen: list[Record]) -> dict[str, list[int]]:
    """By project, the ids of what these replaced there before they came to hold everywhere."""
    found = defaultdict(list)
    for record in with_predecessors(space.transaction.whole(), chosen):
        if not space.extent.covers(record.project):
            found[space.transaction.projects.name_of(record.project)].append(record.id)
    return dict(found)


def undo(space: Space, ids: list[int], dry_run: bool) -> Result:
    records = by_ids(space, None, ids, Scope.BINNED)
    evicted = []
    if not dry_run:
        records = [space.update(record, operation="undo", deleted=None) for record in records]
        for record in records:
            if record.type == Type.PAGE:
                relink(space.in_layer(record.layer), record)
        for layer in {record.layer for record in records if record.type == Type.NOTE}:
            evicted += evict_notes(space.in_layer(layer), sparing=set(ids))
    return {
        "restored": len(records),
        "restored_items": brief(space, records),
        **present(dry_run=dry_run, evicted=[old.key for old in evicted], archived_ids=[old.id for old in evicted]),
    }


def copies_elsewhere(ctx: Context, time: float) -> Result:
    """What else may still hold erased text. Only someone who may act on the whole store is told the files' names."""
    from slots.store.transfer.exporting import copies_since  # listing tools must load no SQL

    files = copies_since(ctx.options.data_dir, ctx.owner, time)
    remaining: Result = {}
    for name, paths in files.items():
        if ctx.may_act_store_wide:
            remaining[name] = [Path(path).name for path in paths]
        else:
            remaining[name] = len(paths)
    if not ctx.services.store.backend.can_wipe:
        remaining["database_server"] = "Its files, until its vacuum and log recycling reach them."
    return present(**remaining)


def report(space: Space, records: list[Record], *, preview: bool, erasing: bool, text: str) -> Result:
    """Counts, and rows by which the caller can tell a mistake. A result is kept, so it repeats nothing erased."""
    groups = [(*_GROUPS[type], [record for record in records if record.type == type]) for type in _GROUPS]
    others = [record for record in records if record.type not in _GROUPS]
    if others:
        groups.append(("deleted_other", "others", others))
    result: Result = {}
    for count, rows, group in groups:
        result[count] = len(group)
        if group and erasing and not preview:
            result[rows] = _erased_rows(space, group, text)
        elif group and (preview or text):
            result[rows] = brief(space, group)
    hidden = hidden_by(space, records)
    if erasing and not preview:
        hidden = _without_erased_keys(space, hidden, text)
    return result | present(still_everywhere=hidden)


def _erased_rows(space: Space, records: list[Record], text: str) -> list[Result]:
    """After an erasure by text, a row has the few words that stood around it."""
    phrase = Phrase(text)
    rows = _without_erased_keys(space, _names(records), text)
    for record, row in zip(records, rows, strict=False):
        row |= scope_of(space, record)
        if record.is_shown(space.now) and phrase.is_in(record.body):
            rest = phrase.erase_in(record.body)
            row["text"] = excerpt(rest, rest.index(ERASED), length=_AROUND_ERASED)
    return rows


def _without_erased_keys(space: Space, rows: list[Result], text: str) -> list[Result]:
    """A key may hold the erased text, and a typed fact's key quotes its value."""
    phrase = Phrase(text)
    typed_kinds = schemas(space.transaction.options)
    for row in rows:
        if "key" in row:
            row["key"] = phrase.erase_in(listed_key(row["key"], typed_kinds))
    return rows


def hidden_by(space: Space, records: list[Record]) -> list[Result]:
    """What holds everywhere under the keys of these records, and shows once they are gone."""
    own = [record for record in records if record.project != EVERYWHERE and record.deleted is None]
    everywhere = space.within(Extent.only(EVERYWHERE))
    hidden = (everywhere.in_layer(it.layer).by_key(it.type, it.key) for it in own[:_MOST_PREVIEWED] if it.key)
    going = {record.id for record in records}
    return _names([record for record in hidden if record and record.id not in going])


def brief(space: Space, records: list[Record]) -> list[Result]:
    """Enough to recognise each record, without withheld text or the text of a type that may repeat it."""
    rows = _names(records)
    for record, row in zip(records, rows, strict=False):
        row |= scope_of(space, record)
        if record.is_shown(space.now) and record.type not in _MAY_REPEAT:
            row |= present(text=excerpt(record.body, length=120))
    return rows


def _names(records: list[Record]) -> list[Result]:
    rows = []
    for record in records[:_MOST_PREVIEWED]:
        row: Result = {"id": record.id, "type": record.type}
        if record.type != Type.NODE and record.key:
            row["key"] = record.key
        rows.append(row)
    return rows


def _is_of(memory_type: str | None, record: Record) -> bool:
    return not memory_type or memory_type in (record.type, record.kind)


def _holds_facts(memory_type: str | None, record: Record) -> bool:
    return memory_type == Type.FACT and record.type in _COPIES_OF_FACTS


def is_copied(space: Space, key: str) -> bool:
    """Whether a snapshot or a branch has a fact with this key."""
    states = []
    for holder in space.every(Type.SNAPSHOT, Type.BRANCH):
        states += holder.data.get("facts", ())
    states += [write.data for write in space.every(Type.BRANCH_FACT)]
    return any(state.get("key") == key for state in states)
