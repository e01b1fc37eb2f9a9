"""A value that was made private or hidden never shows again until someone sets its visibility.

For a long run of the property test, set VISIBILITY_EXAMPLES, such as to 300.
"""

import itertools
import json
import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from slots.memory import browsing
from slots.store.model import Type
from tests.support.harness import text_of
from tests.support.stores import files_holding, values
from tests.support.tour import stored

EXAMPLES = int(os.environ.get("VISIBILITY_EXAMPLES", "3"))
WORDS = {"alpha": "door", "bravo": "door", "delta": "door", "tango": "safe"}
MARKERS = st.sampled_from([f"{word}marker" for word in WORDS])
PLACES = st.integers(0, 5)
READS = [
    ("dream", {"query": " ".join(f"{word}marker" for word in WORDS)}),
    *((tool, {}) for tool in ("wake_up", "memory_context", "memory_scratchpad")),
    ("memory_hook", {"event": "post_session_diff"}),
    ("memory_proposals", {"action": "list", "status": "all"}),
    *(("memory_branch", {"action": action, "name": "b"}) for action in ("read", "diff")),
]


def key_of(marker):
    return WORDS[marker.removesuffix("marker")]


@pytest.mark.timeout(180 + 30 * EXAMPLES)
def test_no_sequence_of_calls_shows_a_secret_value_or_keeps_an_erased_one(ariel):
    owners, examples = itertools.count(), itertools.count()

    class Memory(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.start = self.owner = f"owner{next(owners)}"
            self.secret = {}
            """Marker -> the visibility that it was given."""
            self.unmarked = set()
            """Secrets that were erased. Said anew or imported, they may show in anything but a fact."""
            self.facts_only = set()
            self.erased = set()
            self.snapshots, self.exports, self.binned = [], [], []

        def attempt(self, tool, **arguments):
            result = ariel.call(tool, {**arguments, "user_id": self.owner})
            assert "Internal error" not in text_of(result) and "cannot be used" not in text_of(result)
            return {} if result["isError"] else json.loads(text_of(result))

        def say(self, marker):
            """The text for a write. Its suffix keeps it apart from other examples' in the shared file."""
            self.erased.discard(marker)
            if marker in self.unmarked:
                self.secret.pop(marker, None)
            return self.text(marker)

        def text(self, marker):
            return f"{marker}{self.start}x"

        def check(self):
            facts = str(self.attempt("memory_query"))
            shown = str([self.attempt(tool, **arguments) for tool, arguments in READS])
            history = str(self.attempt("memory_history"))
            for marker, visibility in self.secret.items():
                assert marker not in facts
                if marker not in self.facts_only:
                    assert marker not in shown
                    assert visibility == "hidden" or marker not in history
            for marker in self.erased:
                assert marker not in repr(stored(ariel, self.owner))

        @initialize(marker=MARKERS)
        def copy_a_value_everywhere_and_then_make_it_private(self, marker):
            """Random steps alone would seldom get this far."""
            self.remember(marker, "visible")
            self.fork_snapshot_and_export()
            for place in ("message", "note", "proposal"):
                self.copy(marker, place)
            self.remember(marker, "private")
            if next(examples) % 2:
                self.forget_everything_and_try_every_way_back(clean=False)

        @rule(clean=st.booleans())
        def forget_everything_and_try_every_way_back(self, clean):
            ways = [self.restore, self.import_an_earlier_export, self.roll_back, self.apply_or_revert]
            for way in ways:
                self.forget("door", clean)
                self.forget("safe", clean)
                way(0)

        @rule(marker=MARKERS, visibility=st.sampled_from(["", "", "visible", "private", "private", "hidden"]))
        def remember(self, marker, visibility):
            earlier = self.attempt("memory_fact_blame", key=key_of(marker)).get("visibility", "visible")
            self.attempt("memory_remember", key=key_of(marker), value=self.say(marker), visibility=visibility)
            self.unmarked.discard(marker)
            self.facts_only.discard(marker)
            if (visibility or earlier) == "visible":
                self.secret.pop(marker, None)
                assert marker in str(self.attempt("memory_query"))
            else:
                # Once hidden anywhere, it may show in history.
                was_hidden = "hidden" in (visibility, earlier, *self.secret.values())
                self.secret = dict.fromkeys((*self.secret, marker), "hidden" if was_hidden else "private")
            self.check()

        @rule(marker=MARKERS, place=st.sampled_from(["message", "note", "proposal", "branch"]))
        def copy(self, marker, place):
            key, text = key_of(marker), self.say(marker)
            if place == "message":
                self.attempt("memory_hook", event="new_message", payload={"text": f"it is {text}!", "importance": 0})
            elif place == "note":
                self.attempt("memory_scratchpad", key=key, content=text)
            elif place == "proposal":
                self.attempt("memory_proposals", action="propose", payload={"key": key, "value": text})
            else:
                self.attempt("memory_branch", action="write", name="b", key=key, value=text)
            self.check()

        @rule()
        def fork_snapshot_and_export(self):
            self.attempt("memory_branch", action="create", name="b")
            self.snapshots.append(self.attempt("memory_history", action="snapshot_create", name=f"s{next(owners)}"))
            self.exports.append(self.attempt("memory_data", action="export")["name"])

        @rule(place=PLACES)
        def restore(self, place):
            self.attempt("memory_history", action="snapshot_restore", name=pick(self.snapshots, place)["name"])
            self.check()

        @rule(key=st.sampled_from(["door", "safe"]))
        def merge(self, key):
            self.attempt("memory_branch", action="merge", name="b", keys=[key])
            self.check()

        @rule(place=PLACES)
        def roll_back(self, place):
            if changes := self.attempt("memory_history")["rows"]:
                self.attempt("memory_history", action="rollback", history_id=pick(changes, place)["id"])
                self.check()

        @rule(place=PLACES)
        def apply_or_revert(self, place):
            if proposals := self.attempt("memory_proposals", action="list", status="all")["proposals"]:
                proposal = pick(proposals, place)
                action = "decide" if proposal["status"] == "pending" else "revert"
                self.attempt("memory_proposals", action=action, proposal_id=proposal["id"])
                self.check()

        @rule(promote=st.booleans())
        def stash_or_promote(self, promote):
            if promote:
                self.attempt("memory_scratchpad", action="promote", to="l4")
            elif not self.attempt("memory_stash", action="save", name="aside"):
                self.attempt("memory_stash", action="pop", name="aside")
            self.check()

        @rule(key=st.sampled_from(["door", "safe"]), clean=st.booleans())
        def forget(self, key, clean):
            self.binned += self.attempt("forget", key=key).get("archived_ids", [])
            if clean:
                self.attempt("memory_cleanup", retention_days=0)
            self.check()

        @rule(place=PLACES)
        def undo(self, place):
            self.attempt("forget", scope="undo", archived_ids=[pick(self.binned or [0], place)])
            self.check()

        @rule(marker=MARKERS, by_key=st.booleans())
        def erase(self, marker, by_key):
            if by_key:
                self.attempt("forget", key=key_of(marker), shadow_bin=False)
                self.unmarked |= {other for other in self.secret if key_of(other) == key_of(marker)}
            else:
                assert self.attempt("forget", scope="fuzzy", key=self.text(marker), shadow_bin=False)["erased"]
                self.unmarked.add(marker)
                self.erased.add(marker)
                assert self.owner != self.start or files_holding(ariel, self.text(marker)) == []
            self.check()

        @rule(purge=st.booleans())
        def wait_or_purge(self, purge):
            if purge:
                self.attempt("memory_lucidity_purge", hours=1)
                self.unmarked |= self.secret.keys()
                self.check()
            ariel.clock.advance(hours=2)

        @rule(place=PLACES)
        def import_an_earlier_export(self, place):
            assert self.attempt("memory_data", action="import", file_path=pick(self.exports, place))
            self.erased.clear()
            self.facts_only |= self.unmarked
            self.check()

        @rule()
        def move_to_another_owner(self):
            name, self.owner = self.attempt("memory_data", action="export")["name"], f"owner{next(owners)}"
            assert self.attempt("memory_data", action="import", file_path=name)
            self.check()

    # Shrinking a failure against a real database would outlast the time-out.
    limits = {"max_examples": EXAMPLES, "stateful_step_count": 20, "phases": [Phase.generate]}
    run_state_machine_as_test(Memory, settings=settings(**limits, suppress_health_check=list(HealthCheck)))


def pick(items, place):
    return items[place % len(items)]


@pytest.mark.parametrize("then", ["nothing", "clean", "rewrite", "erase part"])
def test_a_value_made_private_after_a_copy_was_taken_stays_private(ariel, then):
    ariel("memory_remember", key="k", value="asthma since 2019")
    ariel("memory_branch", action="create", name="b")
    ariel("memory_history", action="snapshot_create", name="s")
    export = ariel("memory_data", action="export")["name"]
    ariel("memory_remember", key="k", value="asthma since 2019", visibility="private")
    if then != "nothing":
        ariel("forget", key="k")
    if then == "rewrite":
        ariel("memory_remember", key="k", value="healthy")
    elif then != "nothing":
        ariel("memory_cleanup", retention_days=0)
    if then == "erase part":
        ariel("forget", scope="fuzzy", key="2019", shadow_bin=False)
    assert ariel("memory_branch", action="read", name="b")["facts"] == []
    assert ariel("memory_history", action="snapshot_restore", name="s")["kept_private"]["keys"] == ["k"]
    ariel("forget", key="k")
    ariel("memory_data", action="import", file_path=export)
    assert values(ariel) == {}
    value = ariel("memory_fact_blame", key="k")["value"]
    ariel("memory_remember", key="k", value=value, visibility="visible")
    assert values(ariel) == {"k": value}
    assert len(ariel("memory_branch", action="read", name="b")["facts"]) == (then != "erase part")


def test_copies_follow_their_value_out_of_sight_and_back(ariel):
    def showing():
        calls = [ariel("memory_context"), ariel("memory_scratchpad"), ariel("memory_proposals", action="list")]
        return ["heron" in str(answer).lower() for answer in calls]

    ariel("memory_hook", event="new_message", payload={"text": "The word is Blue Heron."})
    ariel("memory_scratchpad", key="n", content="say blue heron at the door")
    proposal = ariel("memory_proposals", action="propose", payload={"title": "Door", "content": "blue heron"})
    ariel("memory_stash", action="save", name="s")
    ariel("memory_remember", key="k", value="blue heron", visibility="private", layer="agent")
    ariel("memory_stash", action="pop", name="s")
    assert showing() == [False, False, False]
    assert "heron" in ariel("memory_scratchpad", key="n")["entries"][0]["content"]
    assert ariel("memory_scratchpad", action="promote")["skipped"][0]["key"] == "n"
    assert "private" in ariel.error("memory_proposals", action="decide", proposal_id=proposal["proposal_id"])
    ariel("memory_remember", key="k", value="blue heron", visibility="visible", layer="agent")
    assert showing() == [True, True, True]
    binned = ariel("forget", key="k", layer="agent")["archived_ids"]
    assert showing() == [False, True, True]
    ariel("forget", scope="undo", archived_ids=binned)
    assert showing() == [True, True, True]


def test_a_secret_is_found_in_a_very_long_message_and_in_any_script(ariel):
    for number, value in enumerate(("隠れ家は山", "синяя цапля")):
        ariel("memory_remember", key=f"k{number}", value=value, visibility="hidden")
        text = " ".join(f"word{n}" for n in range(1500 * number)) + f" ここの{value.upper()}です"
        result = ariel("memory_hook", event="auto_save_candidate", payload={"text": text})["results"][0]
        assert "private or hidden" in result["reason"]
    assert ariel("memory_stats")["l1_buffer"] == 0


def test_thinking_a_private_thought_again_makes_no_visible_twin(ariel):
    key = ariel("think", text="No shellfish", kind="preference")["actions"][0]["key"]
    ariel("memory_remember", key=key, value="No shellfish", visibility="private")
    assert ariel("think", text="No shellfish", kind="preference")["kept_private"]["keys"] == [key]
    assert values(ariel) == {}


def test_a_private_typed_facts_key_is_withheld_too_since_it_quotes_the_value(ariel):
    saved = ariel("memory_save_typed", type_name="decision", fields={"decision": "buy alphamarker"})
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_branch", action="create", name="b")
    value = ariel("memory_fact_blame", key=saved["key"])["value"]
    ariel("memory_remember", key=saved["key"], value=value, visibility="private")
    calls = [
        *READS[1:],
        ("memory_history", {}),
        ("memory_history", {"action": "snapshot_restore", "name": "s"}),
        ("memory_branch", {"action": "merge", "name": "b"}),
        ("memory_query", {}),
    ]
    assert [tool for tool, arguments in calls if "alphamarker" in text_of(ariel.call(tool, arguments))] == []
    assert ariel("memory_history")["rows"][0]["key"] == "decision:[withheld]"
    assert ariel("memory_fact_blame", entry_id=saved["entry_id"])["key"] == saved["key"]
    with ariel.gateway.services.store.transaction("default", "test", False, ariel.clock) as transaction:
        space = transaction.whole()
        row = browsing.row(space, space.by_key(Type.FACT, saved["key"]))
    assert "alphamarker" not in json.dumps(row)
