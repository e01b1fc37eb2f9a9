"""Snapshots and branches: named copies of a space's facts. A branch adds a record for each key written since."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from slots.errors import ToolError
from slots.memory.facts.saving import save_fact
from slots.memory.views import listing, missing, paged, present
from slots.parameters import Result
from slots.store.model import EVERYWHERE, Order, Record, Scope, Type
from slots.store.privacy.visibility import VISIBLE, is_secret, may_read, strictest

if TYPE_CHECKING:
    from slots.store.space import Space


def copy_facts(space: Space, type: str, name: str) -> Record:
    """Make a snapshot or a branch. It never changes afterwards, unless a fact in it is erased."""
    if space.by_key(type, name):
        raise ToolError(f"The {type} {name!r} exists already. Choose another name.")
    facts = [fact.state() | {"uid": fact.uid} for fact in space.find(Type.FACT, scope=Scope.LIVE, order=None)]
    return space.add(type, key=name, kind=str(len(facts)), data={"facts": facts})


def find_copy(space: Space, type: str, name: str) -> Record:
    copy = space.by_key(type, name)
    if copy is None:
        action = "snapshot_list" if type == Type.SNAPSHOT else "list"
        raise missing(type, name, f"Action '{action}' shows the names")
    return copy


def held_facts(space: Space, copy: Record) -> list[dict[str, Any]]:
    """The facts of a snapshot or branch, without those that have been moved to a project that is not read."""
    facts = copy.data["facts"]
    projects = space.projects_of([state["uid"] for state in facts])
    return [state for state in facts if space.extent.covers(projects.get(state["uid"], copy.project))]


def list_copies(space: Space, type: str, limit: int | None, offset: int) -> Result:
    copies, more = paged(space.find(type, contents=False), limit, offset)
    rows = [
        {"id": copy.id, "name": copy.key, "facts": int(copy.kind or 0), "created_at": copy.created} for copy in copies
    ]
    return listing("snapshots" if type == Type.SNAPSHOT else "branches", rows) | more


def restore_snapshot(space: Space, snapshot: Record) -> Result:
    wanted = {state["key"]: dict(state) for state in held_facts(space, snapshot)}
    live = {fact.key: fact for fact in space.find(Type.FACT, scope=Scope.LIVE, order=None)}
    binned = {fact.uid: fact for fact in space.find(Type.FACT, scope=Scope.BINNED, order=None)}
    added = [fact for key, fact in live.items() if key not in wanted]
    # A project's own snapshot cannot take back what has been saved for all projects since.
    later = [space.remove(fact, "snapshot_restore") for fact in added if snapshot.project in (fact.project, EVERYWHERE)]
    restored = 0
    for key, state in wanted.items():
        uid = state.pop("uid")
        fact = live.get(key) or binned.get(uid)
        if fact:
            if space.put_back(fact, state, "snapshot_restore") is not fact:
                restored += 1
        else:
            # Under its old uid, by which an erasure finds its copies.
            space.add(state.pop("type"), operation="snapshot_restore", uid=uid, **state)
            restored += 1
    return {"restored": restored, "deleted": len(later)} | present(kept_everywhere=len(added) - len(later))


State = dict[str, Any]


class Branch:
    """An existing branch: the facts at its fork and those written since, to read, compare and merge into the base."""

    def __init__(self, space: Space, name: str) -> None:
        self.space = space
        self.record = find_copy(space, Type.BRANCH, name)
        writes = space.find(Type.BRANCH_FACT, title=self.record.key, order=Order.OLDEST)
        self.writes = {write.data["key"]: write for write in writes}
        forked: dict[str, State] = {state["key"]: state for state in held_facts(space, self.record)}
        # What both sides last had in common: the fork, or the merge of that key.
        self.common = forked | {
            key: write.data["merged"] for key, write in self.writes.items() if "merged" in write.data
        }

    def write(self, key: str, value: str, importance: float | None) -> Record:
        key = self.space.cleaned({"key": key})["key"]
        if importance is None:
            importance = self._state(key).get("importance", 0.5)
        if key in self.writes:
            return self.space.update(self.writes[key], body=value, importance=importance)
        return self.space.add(
            Type.BRANCH_FACT, title=self.record.key, body=value, importance=importance, data={"key": key}
        )

    def read(self, key: str) -> list[Result]:
        keys = [key] if key else sorted(self.common.keys() | self.writes.keys())
        rows = []
        for name in keys:
            state = self._state(name)
            if state and self._may_show(name, exact=bool(key)):
                rows.append({"key": name, "value": state["body"], "importance": state["importance"]})
        if key and not rows:
            raise missing("fact", key, "Action 'read' without a key shows the branch's facts")
        return rows

    def diff(self) -> Result:
        base = self._base
        mine = self._changed()
        theirs = [key for key in sorted(base.keys() | self.common.keys()) if self._base_moved(key, base)]
        values = {
            key: {"base": base[key].body if key in base else None, "branch": self.writes[key].body}
            for key in mine
            if self._may_show(key, exact=False)
        }
        return {
            "added": [key for key in mine if key not in self.common],
            "changed": [key for key in mine if key in self.common],
            "unchanged": len(self.common.keys() - {*mine, *theirs}),
            "changed_values": values,
            "changed_in_base": theirs,
            "conflicts": [key for key in mine if self._conflicts(key, base)],
        }

    def merge(self, keys: list[str] | None) -> Result:
        base = self._base
        mine = self._changed()
        unknown = [key for key in keys or () if not self._state(key)]
        if unknown:
            raise missing("fact", unknown[0], "Action 'diff' shows the keys that the branch changed")
        if keys is None:
            conflicts = [key for key in mine if self._conflicts(key, base)]
            merged = [key for key in mine if key not in conflicts]
        else:
            conflicts = []
            merged = [key for key in mine if key in keys]
        for key in merged:
            write = self.writes[key]
            fields: State = {}
            if not self._only_reweighted_in_base(key, base):
                fields["importance"] = write.importance
            if is_secret(self._visibilities[key]):
                fields["visibility"] = self._visibilities[key]
                self.space.withheld.kept_secret.add(key)
            fact = save_fact(self.space, key, write.body, operation="merge", **fields)
            self.space.update(write, operation="merge", data={"key": key, "merged": fact.state()})
        skipped = [key for key in dict.fromkeys((*mine, *(keys or ()))) if key not in merged]
        result: Result = {"merged": merged, "skipped": skipped, "conflicts": conflicts}
        if conflicts:
            result["hint"] = "Both sides changed these. Name them in `keys` to take the branch's value."
        return result

    def delete(self) -> None:
        self.space.destroy([self.record, *self.writes.values()])

    @cached_property
    def _base(self) -> dict[str, Record]:
        return {fact.key or "": fact for fact in self.space.find(Type.FACT, scope=Scope.LIVE, order=None)}

    def _state(self, key: str) -> State:
        if key in self.writes:
            return self.writes[key].state()
        return self.common.get(key, {})

    def _changed(self) -> list[str]:
        return sorted(
            key for key, write in self.writes.items() if _value(write.state()) != _value(self.common.get(key))
        )

    def _base_moved(self, key: str, base: dict[str, Record]) -> bool:
        state = base[key].state() if key in base else None
        return _value(state) != _value(self.common.get(key))

    def _conflicts(self, key: str, base: dict[str, Record]) -> bool:
        agree = key in base and _value(base[key].state()) == _value(self.writes[key].state())
        return self._base_moved(key, base) and not agree and not self._only_reweighted_in_base(key, base)

    def _only_reweighted_in_base(self, key: str, base: dict[str, Record]) -> bool:
        """A change of importance alone in the base does not conflict with a new value from the branch."""
        common = self.common.get(key)
        return key in base and (base[key].body, self.writes[key].importance) == _value(common)

    @cached_property
    def _visibilities(self) -> dict[str, str]:
        """For each key, the strictest of: at the fork, in the base now, and what its values have been made since."""
        layer = self.record.layer
        judged = self.space.withheld.judged
        found = {
            key: self._base[key].visibility if key in self._base else VISIBLE for key in (*self.common, *self.writes)
        }
        written = [write.state() | {"key": key} for key, write in self.writes.items()]
        states = [*self.common.values(), *written]
        # If the base no longer has the key, any secret value that it once had keeps the whole key secret.
        for is_lost in (False, True):
            part = [state for state in states if (state["key"] not in self._base) == is_lost]
            for state, visibility in zip(part, judged(layer, part, whole_key=is_lost), strict=True):
                found[state["key"]] = strictest(found[state["key"]], visibility)
        return found

    def _may_show(self, key: str, *, exact: bool) -> bool:
        states = [self._state(key), self.common.get(key)]
        if key in self._base:
            states.append(self._base[key].state())
        visibility = {"visibility": self._visibilities[key]}
        return all(may_read(state | visibility, self.space.now, exact=exact) for state in states if state)


def _value(state: State | None) -> tuple[str, float] | None:
    if not state:
        return None
    return state["body"], state["importance"]
