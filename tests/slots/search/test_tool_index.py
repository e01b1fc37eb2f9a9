import pytest

from slots.options import Options
from slots.search.embedding.model import ModelWatch
from slots.search.tools.index import ToolIndex
from slots.search.tools.vectors import ToolVectors, shared_vectors
from tests.support.web import eventually
from tiers import Card, Effect


def card(name, description="", **properties):
    return Card(name, description, {"type": "object", "properties": properties}, "s", ("s",), Effect.READ)


CARDS = [
    card("files_read", "Read the contents of a file."),
    card("files_remove", "Remove a file from the disk."),
    card("getweatherreport"),
    card("tracker_createIssue"),
    card("trains", "查询火车票余票信息"),
    card("vet_booking", "Book a visit to the veterinarian for a dog or a cat."),
    card("rates", "Convert an amount.", currency={"description": "ISO code"}, odd=True),
    card("helper", "Please let me help you find the information you need."),
    card("release", "Manage versions.", action={"enum": ["publish", "yank"]}),
    card("packages", "Manage versions."),
]
NAMES = {tool.name for tool in CARDS}
UNRELATED = ["quantum chromodynamics", "zxqv blorft", "медведь играет на балалайке", "学习钢琴", "?!*", " "]


@pytest.fixture
def words(tmp_path):
    return ToolIndex(CARDS, Options(tmp_path))


@pytest.fixture
def hybrid(tmp_path, model_folder):
    index = ToolIndex(CARDS, Options(tmp_path, model=str(model_folder)))
    assert index.search("read a file", 1, NAMES).method == "fts", "the first search must not wait for the catalog"
    eventually(lambda: index.search("read a file", 1, NAMES).method == "hybrid")
    return index


@pytest.mark.parametrize(
    ("intent", "best"),
    [
        ("reading files", "files_read"),
        ("delete a file", "files_remove"),
        ("what's the weather?", "getweatherreport"),
        ("create an issue", "tracker_createIssue"),
        ("帮我买火车票", "trains"),
        ("Please help me find the information I need on a dog", "vet_booking"),
        ("yank versions", "release"),
        ("PACKAGES", "packages"),
    ],
)
def test_words_find_the_tool(words, intent, best):
    hits = words.search(intent, 3, NAMES)
    assert (hits.names[0], hits.method) == (best, "fts")


def test_nothing_fits_an_unrelated_intent(words, hybrid):
    for index in (words, hybrid):
        assert [index.search(intent, 5, NAMES).names for intent in UNRELATED] == [[]] * len(UNRELATED)
    assert words.search("please help me find information on volcanoes", 5, NAMES).names == []


def test_only_permitted_tools_are_found_or_make_others_fit(words, hybrid):
    for index in (words, hybrid):
        assert "files_remove" not in index.search("files_remove", 10, NAMES - {"files_remove"}).names
        assert index.search("veterinarian", 5, NAMES - {"vet_booking"}).names == []


def test_meaning_finds_what_words_do_not(words, hybrid):
    assert words.search("my puppy is sick", 3, NAMES).names == []
    assert hybrid.search("my puppy is sick", 3, NAMES).names[0] == "vet_booking"
    assert hybrid.search("帮我买火车票", 3, NAMES).names == ["trains"]


def test_odd_intents_get_an_answer(words, hybrid):
    for index in (words, hybrid):
        assert index.search("remove file " * 100_000, 1, NAMES).names == ["files_remove"]
        assert index.search('\0\ud800 "read" (file) NEAR *', 1, NAMES).names == ["files_read"]
        assert index.search("x" * 1_000_000, 1, NAMES).names == []


def test_a_large_catalog_keeps_rare_words_and_few_permitted_tools_in_reach(tmp_path):
    cards = [card(f"t{n}", f"Fetch the rows of a table in a schema, number n{n}") for n in range(6000)]
    index = ToolIndex(cards, Options(tmp_path))
    assert index.search("fetch rows table schema n5999", 1, {tool.name for tool in cards}).names == ["t5999"]
    assert index.search("fetch rows table schema n1", 5, {"t5000"}).names == ["t5000"]


def test_vectors_are_cached_by_text_and_a_damaged_cache_is_made_again(tmp_path, hybrid, model_folder):
    options = Options(tmp_path, model=str(model_folder))
    (cache,) = eventually(lambda: list(tmp_path.glob("cache/tool-vectors-*.bin")))
    eventually(lambda: not ToolVectors(ModelWatch(options).embedder(), tmp_path).missing(CARDS))
    shared_vectors.cache_clear()
    assert ToolIndex(CARDS, options).search("my puppy is sick", 1, NAMES).method == "hybrid"

    cache.write_bytes(cache.read_bytes()[:-7])
    shared_vectors.cache_clear()
    index = ToolIndex(CARDS, options)
    assert index.search("my puppy is sick", 1, NAMES).method == "fts"
    assert eventually(lambda: index.search("my puppy is sick", 1, NAMES).names) == ["vet_booking"]

    changed = [card("vet_booking", "Compile a kernel.") if tool.name == "vet_booking" else tool for tool in CARDS]
    hits = ToolIndex(changed, options).search("build linux from source", 1, NAMES)
    assert (hits.names, hits.method) == (["vet_booking"], "hybrid")


def test_steering_suggests_the_expected_tool_for_everyday_intentions(start):
    ariel = start(expose="all")
    expected = {
        "remember that I prefer tabs": "memory_remember",
        "search my memory": "dream",
        "what do I know about the deploy": "dream",
        "delete a memory": "forget",
        "where did we leave off": "memory_recap",
        "start a new session": "memory_session_start",
        "write a wiki page": "wiki_add",
        "make a backup": "memory_backup",
        "who changed this fact": "memory_fact_blame",
        "roll back a change": "memory_history",
        "shorten this log": "memory_compress",
        "what should I do today": "daily_brief",
        "take a quick note": "memory_scratchpad",
        "export my data": "memory_data",
        "how many memories do I have": "memory_stats",
        "set a reminder": "memory_disclose",
    }
    hints = {intent: [hint["tool"] for hint in ariel("memory_steering", query=intent)["hints"]] for intent in expected}
    assert {intent: tools for intent, tools in hints.items() if expected[intent] not in tools} == {}
    assert ariel("memory_steering", query="bake sourdough bread")["hints"] == []
