def test_entities_and_causal_links_are_reused(ariel):
    first = ariel("memory_graph_add", content="Zoë Park", node_type="person", tags=["team"])
    again = ariel("memory_graph_add", content="zoe park", node_type="person", tags=["ops"], confidence=0.9)
    assert (again["node_id"], again["created"]) == (first["node_id"], False)
    for _ in range(2):
        ariel("memory_graph_add", action="causal", content="caching", outcome="outage", relation="prevented")
    assert [(e["source"], e["relation"], e["target"]) for e in ariel("memory_graph_edges")["edges"]] == [
        ("caching", "prevented", "outage")
    ]
    assert ariel("memory_graph_nodes")["nodes"][0]["tags"] == ["team", "ops"]
    assert [ariel("memory_graph_query", tag="ops", node_type=kind)["count"] for kind in ("person", "action")] == [1, 0]
    assert "Give `tag`" in ariel.error("memory_graph_query")


def test_edges_by_direction_and_strength_and_not_to_deleted_nodes(ariel):
    hub = ariel("memory_graph_add", content="hub")["node_id"]
    for name, strength in (("weak", 0.2), ("strong", 0.9)):
        ariel("memory_graph_add", content=name, relates_to=hub, strength=strength)
    assert ariel("memory_graph_edges", node_id=hub)["count"] == 0
    assert [edge["source"] for edge in ariel("memory_graph_edges", node_id=hub, direction="in")["edges"]] == [
        "strong",
        "weak",
    ]
    ariel("forget", scope="fuzzy", key="strong")
    assert ariel("memory_graph_edges")["count"] == ariel("memory_stats")["graph_edges"] == 1
    assert "No node" in ariel.error("memory_graph_add", content="orphan", relates_to=999)
    assert ariel("memory_graph_nodes")["count"] == 2


def test_titles_that_differ_in_punctuation_are_separate_pages(ariel):
    titles = ["C", "C++", "C#", "a/b", "a%2Fb", "../C"]
    paths = [ariel("wiki_add", title=title, content=f"about {title}")["path"] for title in titles]
    assert [ariel("wiki_read", path=path)["content"] for path in paths] == [f"about {title}" for title in titles]


def test_the_same_title_and_type_updates(ariel):
    ariel("wiki_add", title="Plan", content="one", tags=["q1"])
    ariel("wiki_add", title="Other", content="two")
    assert ariel("wiki_add", title="Plan", content="three")["status"] == "updated"
    assert [(page["title"], page["tags"]) for page in ariel("wiki_list")["pages"]] == [("Plan", ["q1"]), ("Other", [])]
    ariel("wiki_add", title="Plan", content="four", wiki_type="diary")
    assert "diary/Plan" in ariel.error("wiki_read", path="plan")


def test_search_gives_a_snippet_around_the_match(ariel):
    ariel("wiki_add", title="Long", content="filler " * 500 + "the needle sits here " + "filler " * 500, tags=["hay"])
    assert "the needle sits here" in ariel("wiki_search", query="needles")["results"][0]["snippet"]
    assert ariel("wiki_search", query="hay")["count"] == 1


def test_mentions_link_pages_whichever_comes_first_and_cycles_end(ariel):
    def reached(**options):
        return {node["title"]: node["distance"] for node in ariel("wiki_query", path="A", **options)["nodes"]}

    for title, target in (("A", "B"), ("B", "c|see this"), ("C", "A")):
        ariel("wiki_add", title=title, content=f"[[{target}]]")
    assert reached(depth=9) == {"B": 1, "C": 2}
    assert reached(depth=1, direction="in") == {"C": 1}
    ariel("wiki_add", title="A", content="no more links")
    assert reached() == {}
    links = [ariel("wiki_link", action="add", from_path="A", to_path="C", link_type="revises") for _ in range(2)]
    assert links[0]["link_id"] == links[1]["link_id"]
    assert (reached(link_type="revises"), reached(link_type="follows")) == ({"C": 1}, {})
    assert sorted(link["direction"] for link in ariel("wiki_link", from_path="A")["links"]) == ["in", "out"]


def test_a_page_comes_with_its_facts_and_back_from_the_bin(ariel):
    ariel("wiki_add", title="Home", content="See [[rent]]")
    ariel("memory_remember", key="rent", value="900")
    ariel("memory_remember", key="door", value="The door of [[Home]] sticks")
    ids = ariel("wiki_delete", title="Home")["archived_ids"]
    assert "No page" in ariel.error("wiki_delete", title="Home")
    ariel("forget", scope="undo", archived_ids=ids)
    assert [fact["key"] for fact in ariel("wiki_read", path="Home")["related_facts"]] == ["rent", "door"]


def test_summarize_reports_the_layer_it_read(ariel):
    for title in ("Database", "Hosting"):
        ariel("wiki_add", title=title, content=f"We chose a {title.lower()}", wiki_type="decision_log")
    summary = ariel("wiki_summarize", perspective="practical", query="hosting")
    assert (summary["layer"], summary["count"], "We chose a hosting" in summary["digest"]) == ("user", 1, True)
    assert ariel("wiki_summarize", perspective="practical", layer="agent")["count"] == 0


def test_reflect_finds_top_and_stale_pages(ariel):
    ariel("wiki_add", title="Old", content="text")
    ariel.clock.advance(days=31)
    ariel("wiki_add", title="New", content="[[Old]]", wiki_type="diary")
    survey = ariel("wiki_reflect")
    assert survey["by_type"] == {"concept": 1, "diary": 1}
    assert [page["title"] for page in (survey["top"][0], *survey["stale_30d"])] == ["Old", "Old"]


def test_different_accents_tell_people_apart(ariel):
    added = [ariel("memory_graph_add", content=name, node_type="person") for name in ("Mã", "Mạ", "MÃ", "MẠ")]
    assert [node["created"] for node in added] == [True, True, False, False]
