"""What must hold for every tool and action."""

import json
import re

import pytest

from mcp_server.gateway.routes.dispatcher import how_to_call
from tests.support.harness import text_of
from tests.support.tour import SECRET, stored, tour
from tiers import Effect

TOKEN = "ghp_" + "a1B2" * 9
SEARCHES = [
    "dream",
    "memory_recall",
    "memory_search",
    "memory_recall_protocol",
    "memory_get_smart_context",
    "wiki_search",
]
CONTEXTS = [
    *("wake_up", "memory_recap", "memory_context", "memory_context_inject", "memory_query", "daily_brief"),
    *("memory_episode_recall", "memory_episode_list", "memory_graph_nodes", "memory_graph_edges", "wiki_list"),
    *("wiki_reflect", "memory_quality", "memory_reflect"),
]


def cards(ariel):
    return ariel.gateway.inventory.catalog.cards


def replacing(arguments, old, new):
    return json.loads(json.dumps(arguments).replace(old, new))


def test_the_tour_makes_every_call_and_reading_calls_change_nothing(ariel):
    made = set()

    def call(tool, **arguments):
        card, before = cards(ariel)[tool], stored(ariel)
        made.add((tool, card.action_of(arguments)))
        result = ariel(tool, **arguments)
        assert card.effect_of(arguments) is not Effect.READ or stored(ariel) == before, (tool, arguments)
        return result

    tour(call)
    assert made == {(name, action) for name, card in cards(ariel).items() for action in card.actions or [None]}


@pytest.mark.parametrize("meta", ["1", "split"])
def test_flat_and_dispatched_calls_agree(start, tmp_path, meta):
    def transcript(ariel):
        answers, surface = [], ariel.gateway.surface(ariel.caller)

        def call(tool, **arguments):
            card = cards(ariel)[tool]
            route = how_to_call(card, surface, arguments)
            result = ariel(route["tool"], **route["arguments"])
            # Session ids, uids, keys and file names are random; admin results are little else.
            shown = sorted(result) if card.restricted else json.dumps(result)
            answers.append((tool, re.sub(r"\b(s|episode)-[0-9a-f]{6,12}\b|Z-[0-9a-f]{4}", "random", str(shown))))
            return result

        tour(call)
        return answers

    flat = transcript(start(expose="all", data_dir=tmp_path / "flat"))
    assert transcript(start(expose="all", meta=meta, data_dir=tmp_path / "meta")) == flat


def test_a_second_owner_can_neither_see_nor_change_the_first_ones_records(start, database):
    alice, bob = (start(expose="agent", user_id=name, **database) for name in ("alice", "bob"))

    def call(tool, **arguments):
        before = stored(alice, "alice")
        attempt = bob.call(tool, {**replacing(arguments, SECRET, "marigold"), "user_id": "alice"})
        assert SECRET not in text_of(attempt), (tool, arguments)
        assert "Internal error" not in text_of(attempt), (tool, arguments)
        assert stored(alice, "alice") == before, (tool, arguments)
        return alice(tool, **arguments)

    tour(call, admin=False)


def test_another_owners_id_fails_exactly_like_a_missing_one(ariel):
    before = ariel.error("memory_episode_get", episode_id=1, user_id="bob")
    assert ariel("memory_episode_save", summary="mine", user_id="alice") == {"episode_id": 1}
    assert ariel.error("memory_episode_get", episode_id=1, user_id="bob") == before


def test_no_write_path_stores_a_credential(ariel):
    def call(tool, **arguments):
        result = ariel(tool, **replacing(arguments, SECRET, TOKEN))
        assert TOKEN not in repr(stored(ariel)), tool
        assert ("masked" in result) == (SECRET in json.dumps(arguments)), tool
        return result

    tour(call, admin=False)


def test_bad_arguments_teach_the_call_and_store_nothing(ariel):
    def call(tool, **arguments):
        before = stored(ariel)
        wrong = [{**arguments, "colour": "red"}, *({**arguments, name: [[1]]} for name in list(arguments)[:1])]
        for attempt in wrong:
            assert f"Signature: {tool}(" in ariel.error(tool, **attempt)
        assert stored(ariel) == before
        return ariel(tool, **arguments)

    tour(call)


def test_read_only_refuses_every_writing_call(start):
    writer, reader = start(expose="all"), start(expose="all", read_only=True)

    def call(tool, **arguments):
        if tool in reader.names():
            before, reads = stored(writer), cards(writer)[tool].effect_of(arguments) is Effect.READ
            assert reader.call(tool, arguments)["isError"] != reads, (tool, arguments)
            assert stored(writer) == before
        else:
            assert not cards(writer)[tool].can_read
        return writer(tool, **arguments)

    tour(call)


@pytest.mark.parametrize("fate", ["hidden", "private", "expired", "deleted", "erased"])
def test_withheld_text_shows_in_no_search_or_context(ariel, fate):
    value = f"todo: the vault word is {SECRET}"

    def everything():
        answers = [ariel(tool, query=query) for tool in SEARCHES for query in ("vault", SECRET)]
        answers += [ariel(tool) for tool in CONTEXTS if tool != "memory_reflect" or withheld]
        answers += [ariel("memory_hook", event=event) for event in ("session_started", "post_session_diff")]
        return json.dumps([*answers, ariel("wiki_read", path="Bank")["related_facts"]])

    withheld = False
    ariel("wiki_add", title="Bank", content="See [[vault]]")
    ariel("memory_hook", event="new_message", payload={"text": f"So, {value.upper()}!", "importance": 0})
    ariel("memory_remember", key="vault", value=value, visibility="pinned", ttl_minutes=5 * (fate == "expired"))
    assert SECRET in everything()
    withheld = True
    if fate in ("hidden", "private"):
        ariel("memory_remember", key="vault", value=value, visibility=fate)
    elif fate == "expired":
        ariel.clock.advance(minutes=6)
    else:
        ariel("forget", key="vault", shadow_bin=fate == "deleted")
    assert SECRET not in everything().lower()


def test_deleted_episodes_nodes_and_pages_show_nowhere(ariel):
    ariel("memory_hook", event="auto_save_candidate", payload={"text": f"the {SECRET} plan"})
    ariel("memory_graph_add", action="causal", content=f"the {SECRET} plan", outcome="a delay")
    ariel("wiki_add", title="Plan", content=f"a {SECRET} page")
    assert ariel("dream", query="plan")["result_count"] == 3
    ariel("forget", scope="fuzzy", key=SECRET)
    ariel("wiki_delete", title="Plan")
    answers = [ariel(tool, query="plan") for tool in SEARCHES] + [ariel(tool) for tool in CONTEXTS]
    assert SECRET not in json.dumps(answers)


@pytest.mark.parametrize(
    "text", ["100% sure", "a_b", 'say "hi"', "x AND y NEAR z*", "'; DROP TABLE records; --", "[b]\\d+"]
)
def test_text_is_never_syntax(ariel, text):
    ariel("memory_remember", key="decoy", value="nothing alike")
    ariel("memory_remember", key=text, value=f"value {text}")
    ariel("memory_episode_save", summary="tagged", tags=[text])
    ariel("memory_episode_save", summary="plain", tags=["aXb", "100x sure"])
    assert [row["key"] for row in ariel("memory_query", key_like=text)["rows"]] == [text]
    assert ariel("memory_recall", query=text)["results"][0]["key"] == text
    assert [row["summary"] for row in ariel("memory_episode_recall", tag=text)["episodes"]] == ["tagged"]
    assert ariel("forget", scope="fuzzy", key=text)["deleted_l4"] == 1
