"""Seeded property tests over the served tools."""

import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from slots.catalog import declared_tools
from tests.support.harness import InProcess, text_of
from tests.support.tour import tour

EXAMPLES = 40
KEYS = st.sampled_from(["a", "b", "c"])
VALUES = st.sampled_from(["red", "green", "blue"])


def test_facts_history_undo_branches_and_snapshots_follow_a_model(ariel):
    owners = itertools.count()

    class Facts(RuleBasedStateMachine):
        """The model: key -> (value, visibility)."""

        def __init__(self):
            super().__init__()
            self.owner = f"owner{next(owners)}"
            self.facts, self.snapshots, self.binned = {}, [], []
            self.fork, self.written, self.once_private = None, {}, set()

        def call(self, tool, **arguments):
            return ariel(tool, user_id=self.owner, **arguments)

        @rule(key=KEYS, value=VALUES, visibility=st.sampled_from(["", "visible", "private"]))
        def remember(self, key, value, visibility):
            self.call("memory_remember", key=key, value=value, visibility=visibility)
            self.set(key, value, visibility)
            self.once_private |= {key} if visibility == "private" else set()

        def set(self, key, value, visibility=""):
            self.facts[key] = (value, visibility or self.facts.get(key, (None, "visible"))[1])

        @rule(key=KEYS, value=VALUES)
        def write_and_roll_back(self, key, value):
            if self.call("memory_remember", key=key, value=value)["status"] != "unchanged":
                newest = self.call("memory_history", limit=1)["rows"][0]
                self.keep_private(self.call("memory_history", action="rollback", history_id=newest["id"]))

        @precondition(lambda self: self.facts)
        @rule(data=st.data())
        def forget(self, data):
            key = data.draw(st.sampled_from(sorted(self.facts)))
            self.binned.append((self.call("forget", key=key)["archived_ids"], key, self.facts.pop(key)))

        @precondition(lambda self: self.binned)
        @rule()
        def undo(self):
            ids, key, fact = self.binned.pop()
            result = ariel.call("forget", {"scope": "undo", "archived_ids": ids, "user_id": self.owner})
            assert result["isError"] == (key in self.facts)
            if key not in self.facts:
                self.facts[key] = fact
                self.keep_private(json.loads(text_of(result)))

        @rule()
        def snapshot(self):
            self.call("memory_history", action="snapshot_create", name=str(len(self.snapshots)))
            self.snapshots.append(dict(self.facts))

        @precondition(lambda self: self.snapshots)
        @rule(data=st.data())
        def restore(self, data):
            number = data.draw(st.integers(0, len(self.snapshots) - 1))
            answer = self.call("memory_history", action="snapshot_restore", name=str(number))
            self.facts, self.binned = dict(self.snapshots[number]), []
            self.keep_private(answer)

        def keep_private(self, answer):
            """test_visibility.py checks when a value must stay private. Here it may only if its key ever was."""
            for key in answer.get("kept_private", {}).get("keys", ()):
                assert key in self.once_private
                self.facts[key] = (self.facts[key][0], "private")

        @rule(key=KEYS, value=VALUES)
        def write_on_the_branch(self, key, value):
            if self.fork is None:
                self.call("memory_branch", action="create", name="b")
                self.fork = {key: value for key, (value, _) in self.facts.items()}
            self.call("memory_branch", action="write", name="b", key=key, value=value)
            self.written[key] = value

        @precondition(lambda self: self.fork is not None)
        @rule()
        def merge(self):
            conflicts = []
            for key, value in sorted(self.written.items()):
                base = self.facts.get(key, (None,))[0]
                if value == self.fork.get(key):
                    continue
                if base in (self.fork.get(key), value):
                    self.set(key, value)
                    self.fork[key] = value
                else:
                    conflicts.append(key)
            answer = self.call("memory_branch", action="merge", name="b")
            assert answer["conflicts"] == conflicts
            self.keep_private(answer)

        @invariant()
        def listing_search_and_exact_keys_agree_with_the_model(self):
            shown = {key: value for key, (value, visibility) in self.facts.items() if visibility == "visible"}
            assert {row["key"]: row["value"] for row in self.call("memory_query")["rows"]} == shown
            found = self.call("memory_recall", query="red green blue")["results"]
            assert {row["key"]: row["value"] for row in found} == shown
            for key in self.facts.keys() - shown.keys():
                assert self.call("memory_fact_blame", key=key)["value"] == self.facts[key][0]

    run_state_machine_as_test(Facts, settings=settings(max_examples=20, stateful_step_count=25))


WORDS = st.sampled_from(
    ["", " ", "q", "b", "s", "target", "atlas", "Runbook", "deploy", "{}", '{"a":1}', "../x", "x" * 600]
)
TEXT = WORDS | st.text(max_size=12)
INTEGERS = st.integers(0, 40) | st.sampled_from([-1, 1000, 10**8, 2**53, 2**63, 10**30])
NUMBERS = st.floats(0, 1) | st.floats() | INTEGERS
FIELDS = st.sampled_from(
    ["key", "value", "title", "content", "text", "summary", "state", "name", "decision", "keep", "other"]
)
JSON = st.recursive(TEXT | NUMBERS | st.none() | st.booleans(), lambda inner: st.lists(inner, max_size=2), max_leaves=3)
OBJECTS = st.dictionaries(FIELDS | TEXT, TEXT | JSON, max_size=3)


def values_of(schema):
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema["type"] == "array":
        return st.lists(values_of(schema["items"]), max_size=3)
    return {"string": TEXT, "integer": INTEGERS, "number": NUMBERS, "boolean": st.booleans(), "object": OBJECTS}[
        schema["type"]
    ]


@pytest.mark.parametrize("slot", sorted({tool.function.__module__ for tool in declared_tools()}))
def test_arguments_of_any_tools_schema_never_cause_an_internal_error(slot, tmp_path, database):
    with InProcess(expose="all", data_dir=tmp_path / "data", **database) as ariel:
        # Without the tour's removals, so that generated ids and names find records.
        tour(lambda tool, **given: {"archived_ids": []} if tool == "forget" else ariel(tool, **given), admin=False)
        for name in ariel.gateway.inventory.catalog.slots[slot.removeprefix("slots.")]:
            schema = ariel.gateway.inventory.catalog.cards[name].schema
            fields = {field: values_of(value) for field, value in schema["properties"].items() if field != "user_id"}
            required = {field: fields.pop(field) for field in schema.get("required", ())}

            @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
            @given(st.just(name), st.fixed_dictionaries(required, optional=fields))
            def check(tool, arguments):
                answer = text_of(ariel.call(tool, arguments))
                assert "Internal error" not in answer
                assert "cannot be used" not in answer

            check()
