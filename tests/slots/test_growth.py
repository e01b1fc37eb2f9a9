"""The store grows with what was written, and no listing has to be read whole."""

import pytest

from tests.support.tour import stored

APPENDS = {
    "page": lambda ariel, text: ariel("think", text=text, wiki_title="Log"),
    "mapping": lambda ariel, text: ariel("project", action="mapping", name="p", path=text[:9], role=text),
    "decision": lambda ariel, text: ariel("project", action="decision", name="p", decision=text),
    "procedure": lambda ariel, text: ariel("memory_procedure", action="use", name="p", learned=text),
}


def entry(number):
    return f"entry{number:03} " + "words " * 50 + "end"


@pytest.mark.parametrize("kind", APPENDS)
def test_a_late_append_stores_no_more_than_an_early_one(start, kind):
    ariel, sizes = start(expose="all"), []
    ariel("memory_procedure", action="save", name="p", steps=["tag"])
    for number in range(30):
        APPENDS[kind](ariel, entry(number))
        sizes += [len(repr(stored(ariel)))] if number in (4, 5, 28, 29) else []
    assert sizes[3] - sizes[2] < 1.1 * (sizes[1] - sizes[0])


def test_history_that_leaves_text_out_still_takes_records_back(ariel):
    ariel("memory_procedure", action="save", name="p", steps=[entry(0)])
    for number in range(6):
        ariel.clock.advance(hours=2 if number == 3 else 0)
        for kind in ("page", "procedure"):
            APPENDS[kind](ariel, entry(number))
    whole = ariel("wiki_read", path="Log")["content"]
    for content in (f"{whole}\nMore", "Rewritten"):
        proposal = ariel("memory_proposals", action="propose", payload={"title": "Log", "content": content})
        for action in ("decide", "revert"):
            ariel("memory_proposals", action=action, proposal_id=proposal["proposal_id"])
        assert ariel("wiki_read", path="Log")["content"] == whole
    ariel("forget", scope="fuzzy", key="end entry001", shadow_bin=False)
    name = ariel("memory_data", action="export")["name"]
    ariel("memory_data", action="import", file_path=name, target_user_id="heir")
    ariel("memory_lucidity_purge", hours=1, user_id="heir")
    early = [entry(number) for number in range(3)]
    assert ariel("wiki_read", path="Log", user_id="heir")["content"] == "\n\n".join(early).replace(
        "end\n\nentry001", "[erased]\n\n"
    )
    procedure = ariel("memory_procedure", action="get", name="p", user_id="heir")
    assert (procedure["steps"], procedure["lessons"], procedure["times_used"]) == (early[:1], early, 3)


def test_trimmed_messages_leave_one_tally_an_hour(ariel):
    for number in range(70):
        ariel.clock.advance(hours=3 if number == 10 else 0)
        ariel("memory_hook", event="new_message", payload={"text": f"line {number}"})
    assert len(stored(ariel)[2]) == 2 * 50 + 2
    assert [ariel("memory_report_card", period_hours=hours)["gaps"]["not_saved"] for hours in (1, 24)] == [60, 70]


def test_long_listings_come_in_pages(ariel):
    for number in range(5):
        ariel("memory_remember", key=f"k{number}", value="v")
        ariel("memory_remember", key="k0", value=f"v{number}")
        ariel("wiki_add", title=f"P{number}", content=f"[[P{number + 1}]]")
        ariel("memory_counterfactual", anchor="a", premise=f"p{number}", projection="q")
    ariel("memory_branch", action="create", name="b")
    for tool, arguments, rows in [
        ("memory_branch", {"action": "read", "name": "b"}, "facts"),
        ("memory_fact_blame", {"key": "k0"}, "audit_events"),
        ("memory_history", {}, "rows"),
        ("memory_counterfactual", {}, "counterfactuals"),
        ("wiki_link", {}, "links"),
        ("wiki_query", {"path": "P0", "depth": 9}, "nodes"),
    ]:
        pages = [ariel(tool, **arguments, limit=3)]
        while "next_offset" in pages[-1]:
            pages.append(ariel(tool, **arguments, limit=3, offset=pages[-1]["next_offset"]))
        assert len(pages) > 1, tool
        assert [row for page in pages for row in page[rows]] == ariel(tool, **arguments)[rows]
    assert ariel("memory_branch")["branches"][0]["facts"] == 5


def test_a_digest_shows_an_excerpt_of_a_long_paste_with_its_id(ariel):
    paste = "filler " * 10_000 + "needle"
    episode = ariel("memory_episode_save", summary=paste)["episode_id"]
    ariel("memory_hook", event="session_ended", payload={"summary": f"Shipped {paste}"})
    brief = ariel("daily_brief")
    assert len(str(brief)) < 2000
    assert brief["recent"][0].items() >= {"id": episode, "excerpt": True}.items()
    assert f"needle [episode {episode}," in ariel("dream", query="needle")["summary"]
    assert "Shipped filler" in ariel("wake_up")["markdown"]
    assert ariel("memory_episode_get", episode_id=episode)["summary"] == paste
