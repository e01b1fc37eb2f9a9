"""Memory search by words, through the tools, on each engine."""

import pytest

from slots.store.index import search


def recalled(ariel, query, **more):
    return [hit.get("key") or hit["summary"] for hit in ariel("memory_recall", query=query, **more)["results"]]


def save(ariel, *summaries, **more):
    return [ariel("memory_episode_save", summary=summary, **more)["episode_id"] for summary in summaries]


def add_many(ariel, type, rows, owner="default"):
    project = ariel.gateway.projects.of(ariel.caller)
    with ariel.gateway.services.store.transaction(owner, "test", True, ariel.clock, project=project) as transaction:
        return [transaction.space("user").add(type, **fields).id for fields in rows]


@pytest.fixture
def short_lists(monkeypatch):
    """A few dozen records then behave as thousands do."""
    monkeypatch.setattr(search, "_HOLDERS_PER_TERM", 20)


def test_each_script_and_sign_finds_its_own_record(ariel):
    texts = {
        "deploying": "We deploy on Fridays",
        "北京": "明天去北京开会",
        "ข้าวผัด": "ฉันชอบกินข้าวผัด",
        "किताब": "मुझे किताबें पसंद हैं",
        "СЕРВЕР": "Новые серверы пришли",
        "CREME": "crème brûlée",
        "🎉": "🎉🎉",
        "c++": "C++",
        "C": "plan C",
        "%": "%",
        "NEAR AND": "NEAR is a word",
        "*": "rated * only",
    }
    save(ariel, *texts.values())
    assert {query: recalled(ariel, query) for query in texts} == {query: [text] for query, text in texts.items()}
    assert recalled(ariel, "what is the weather") == recalled(ariel, '"?!()') == []


def test_an_exact_key_comes_first_and_a_correction_shows_at_once(ariel):
    ariel("memory_remember", key="editor", value="Emacs", importance=0.05)
    add_many(ariel, "fact", [{"key": f"editor {n}", "body": "editor editor", "importance": 1.0} for n in range(40)])
    assert recalled(ariel, "Editor")[0] == "editor"
    ariel("memory_remember", key="editor", value="Helix")
    assert (recalled(ariel, "helix"), recalled(ariel, "emacs")) == (["editor"], [])


def test_more_words_beat_importance_and_importance_breaks_ties(ariel):
    ariel("memory_remember", key="a", value="strong coffee", importance=0.95)
    ariel("memory_remember", key="b", value="coffee grinder", importance=0.1)
    add_many(ariel, "fact", [{"key": f"k{n}", "body": "weak coffee"} for n in range(60)])
    assert (recalled(ariel, "coffee")[0], recalled(ariel, "coffee grinder")[0]) == ("a", "b")


def test_a_neighbour_raises_a_reply_but_makes_no_hit(ariel):
    question, reply, unrelated = "Bo: Which marathon was it?", "Ada: Berlin, in the rain.", "Bo: Lunch is here."
    save(ariel, question, reply, unrelated)
    ariel.clock.advance(hours=2)
    save(ariel, "Ada: Berlin, in the snow.")
    assert recalled(ariel, "Ada Berlin marathon")[0] == reply
    assert recalled(ariel, "Ada Berlin")[0] == "Ada: Berlin, in the snow."
    assert recalled(ariel, "marathon") == [question]


def test_neighbours_never_outrank_the_record_that_says_it_all(ariel):
    save(ariel, "red apples and green pears")
    ariel.clock.advance(hours=2)
    save(ariel, "red", "apples", "green", "pears", "red")
    assert recalled(ariel, "pears green apples red")[0] == "red apples and green pears"


@pytest.mark.parametrize(
    "withheld", [{"deleted": 1.0}, {"visibility": "private"}, {"visibility": "hidden"}, {"expires": 1.0}, None, {}]
)
def test_only_a_shown_neighbour_of_the_same_owner_lends_its_words(ariel, withheld):
    save(ariel, "older note")
    add_many(ariel, "episode", [{"body": "zeppelin", **(withheld or {})}], "other" if withheld is None else "default")
    ariel.clock.advance(hours=2)
    save(ariel, "newer note")
    notes = [text for text in recalled(ariel, "zeppelin note") if "note" in text]
    assert notes[0] == ("older note" if withheld == {} else "newer note")
    assert recalled(ariel, "zeppelin") == (["zeppelin"] if withheld == {} else [])


def test_scores_do_not_depend_on_another_owners_records(ariel):
    for text in ("Bo: which port?", "Ada: 8080, for the proxy", "Ada: the proxy is down", "port wine"):
        save(ariel, text, user_id="crowded")
        add_many(ariel, "episode", [{"body": "proxy port"}] * 10, "other")
    save(ariel, "Bo: which port?", "Ada: 8080, for the proxy", "Ada: the proxy is down", "port wine", user_id="alone")
    crowded, alone = (
        [(hit["summary"], hit["score"]) for hit in ariel("memory_search", query="proxy port", user_id=owner)["results"]]
        for owner in ("crowded", "alone")
    )
    assert crowded == alone
    assert len(alone) == 4


def test_old_best_matches_are_found_among_more_holders_than_are_read(ariel, short_lists):
    ariel("memory_remember", key="old", value="alpha")
    save(ariel, "alpha beta gamma", "delta rare")
    add_many(ariel, "episode", [{"body": "rare", "occurred": 0.0}] * 10)
    add_many(ariel, "episode", [{"body": word} for word in ("alpha", "beta", "gamma", "delta")] * 50)
    assert recalled(ariel, "gamma beta alpha")[0] == "alpha beta gamma"
    assert recalled(ariel, "gamma delta beta alpha")[0] == "alpha beta gamma"
    assert recalled(ariel, "rare delta")[0] == "delta rare"
    assert "old" in recalled(ariel, "alpha")


def test_expired_records_and_other_kinds_do_not_starve_results(ariel, short_lists):
    ariel("memory_remember", key="kept", value="parking spot")
    ariel("wiki_add", title="Choice", content="parking rules", wiki_type="decision_log")
    add_many(ariel, "fact", [{"key": f"k{n}", "body": "parking spot", "expires": 1.0} for n in range(250)])
    add_many(ariel, "page", [{"key": f"p{n}", "kind": "concept", "body": "parking rules"} for n in range(60)])
    assert recalled(ariel, "parking spot") == ["kept"]
    assert "Choice" in str(ariel("wiki_summarize", perspective="practical", query="parking", layer="user"))


def test_huge_texts_and_queries(ariel):
    body = " ".join(f"w{n}" for n in range(140_000)) + " lighthouse"
    ariel("wiki_add", title="Long", content=body)
    ariel("wiki_add", title="Short", content="All about the lighthouse.")
    for query, titles in {
        "lighthouse": ["Short", "Long"],
        body: ["Long"],
        "!" * 500_000: [],
        "语" * 300_000: [],
    }.items():
        assert [hit["title"] for hit in ariel("wiki_search", query=query)["results"]] == titles
    assert "query" in ariel.error("memory_recall", query=" ")
