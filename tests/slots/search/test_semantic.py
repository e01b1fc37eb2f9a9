"""Memory search with the real model."""

import shutil
import threading

import pytest
from sqlalchemy import text

from slots.search.embedding.embedder import Embedder
from slots.store.model import Project
from tests.slots.search.test_memory_search import add_many, recalled, save
from tests.support.web import eventually

DOG, CAR = "I have a golden retriever named Rex", "I drive a Toyota Corolla"
ANIMAL, VEHICLE = "what animal do we own", "which automobile is mine"


@pytest.fixture
def ariel(start, database, model_folder):
    return start(expose="all", model=str(model_folder), **database)


def sql(ariel, statement):
    with ariel.gateway.services.store.connection(writes=True) as connection:
        result = connection.execute(text(statement))
        return result.scalar() if result.returns_rows else None


def vectors(ariel):
    return sql(ariel, "SELECT count(*) FROM record_vectors")


def settle(ariel, count):
    eventually(lambda: vectors(ariel) == count)


@pytest.fixture
def hold_background(monkeypatch):
    """Until it is set, only a call's own thread can embed."""
    embed, release = Embedder.embed, threading.Event()

    def held(self, given):
        if threading.current_thread().name == "ariel-embed" and hasattr(self, "_chance"):
            release.wait(60)
        return embed(self, given)

    monkeypatch.setattr(Embedder, "embed", held)
    yield release
    release.set()


def test_meaning_stays_in_its_project_and_follows_a_move(start, database, model_folder):
    acme, other = (start(expose="all", model=str(model_folder), project=name, **database) for name in ("acme", "other"))
    dog = acme("think", text=DOG)["actions"][0]["id"]
    acme("think", text=CAR, everywhere=True)
    settle(acme, 2)
    assert (recalled(acme, ANIMAL), recalled(other, ANIMAL), recalled(other, VEHICLE)) == ([DOG], [], [CAR])
    assert DOG in other("dream", query=ANIMAL, everywhere=True)["summary"]
    with other.gateway.services.store.transaction("default", "test", True, other.clock) as transaction:
        space = transaction.whole()
        space.move(space.get(None, dog), Project.named("other"))
    settle(other, 2)
    assert (recalled(acme, ANIMAL), recalled(other, ANIMAL)) == ([], [DOG])


def test_meaning_finds_related_records_and_no_others(ariel):
    save(ariel, DOG, CAR, "明天去北京开会", "Новые серверы пришли")
    save(ariel, "My dog is a poodle", user_id="other")
    save(ariel, "The dog barked", layer="agent")
    settle(ariel, 6)
    assert (recalled(ariel, ANIMAL), recalled(ariel, VEHICLE)) == ([DOG], [CAR])
    assert recalled(ariel, "北京") == ["明天去北京开会"]
    for query in ("quantum chromodynamics", "banana", "zxqv blorft", "学习钢琴", "медведь играет", "???"):
        assert recalled(ariel, query) == []
    answers = [ariel("memory_search", query=VEHICLE, strategy=strategy) for strategy in ("hybrid", "fts")]
    assert [(answer["method"], len(answer["results"])) for answer in answers] == [("hybrid", 1), ("fts", 0)]


def test_new_and_corrected_records_are_found_before_they_are_embedded(ariel, hold_background):
    ariel("memory_remember", key="k", value=DOG)
    assert (recalled(ariel, ANIMAL), recalled(ariel, "Rex")) == (["k"], ["k"])
    ariel("memory_remember", key="k", value=CAR)
    assert vectors(ariel) == 0
    assert [recalled(ariel, query) for query in (ANIMAL, "Rex", VEHICLE)] == [[], [], ["k"]]
    hold_background.set()
    settle(ariel, 1)
    assert [recalled(ariel, query) for query in (ANIMAL, VEHICLE)] == [[], ["k"]]


def test_a_backlog_is_searched_by_words_until_it_is_embedded(ariel, start, database, hold_background):
    add_many(start(semantic=False, **database), "episode", [{"body": DOG}, *[{"body": "invoice paid"}] * 30])
    answer = ariel("memory_recall", query="Rex")
    assert (answer["method"], len(answer["results"])) == ("fts", 1)
    hold_background.set()
    assert eventually(lambda: recalled(ariel, ANIMAL)) == [DOG]


def test_what_is_withheld_or_erased_has_no_vector_and_is_not_found(ariel):
    for key in ("private", "binned", "erased"):
        ariel("memory_remember", key=key, value=DOG)
    ariel("memory_remember", key="brief", value=DOG, ttl_minutes=1)
    settle(ariel, 4)
    assert len(recalled(ariel, ANIMAL)) == 4
    ariel("memory_remember", key="private", value=DOG, visibility="private")
    binned = ariel("forget", key="binned")["archived_ids"]
    ariel("forget", key="erased", shadow_bin=False)
    ariel.clock.advance(minutes=2)
    assert (vectors(ariel), recalled(ariel, ANIMAL)) == (1, [])
    ariel("forget", scope="undo", archived_ids=binned)
    assert recalled(ariel, ANIMAL) == ["binned"]


@pytest.mark.parametrize("way", ["correction", "restore", "import", "sql"])
def test_a_vector_of_an_earlier_text_is_never_used(ariel, start, database, way):
    other = start(expose="all", semantic=False, **database)
    other("memory_remember", key="k", value=CAR)
    backup = other("memory_backup", action="now")["name"]
    ariel("memory_remember", key="k", value=DOG)
    settle(ariel, 1)
    assert recalled(ariel, ANIMAL) == ["k"]
    other.clock.advance(hours=1)
    if way == "correction":
        other("memory_remember", key="k", value=CAR)
    elif way == "restore":
        other("memory_backup", action="restore", backup_name=backup)
    elif way == "import":
        other("memory_remember", key="k", value=CAR, user_id="source")
        other("memory_data", action="export", user_id="source", file_path="e.json")
        other("memory_data", action="import", file_path="e.json", target_user_id="default")
    else:
        sql(other, f"UPDATE memories SET body = '{CAR}' WHERE key = 'k'")
    assert recalled(ariel, ANIMAL) == []
    assert eventually(lambda: recalled(ariel, VEHICLE)) == ["k"]


@pytest.mark.parametrize("damage", ["missing", "weights", "tokenizer", "flipped"])
def test_an_unusable_model_falls_back_to_words_says_so_once_and_recovers(start, tmp_path, model_folder, caplog, damage):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    weights = folder / "onnx/model_quantized.onnx"
    if damage == "missing":
        weights.unlink()
    elif damage == "flipped":
        weights.write_bytes((content := weights.read_bytes())[:9_000_000] + bytes(8) + content[9_000_008:])
    else:
        (folder / "ariel.json").unlink()
        (weights if damage == "weights" else folder / "tokenizer.json").write_text("{")
    ariel = start(expose="all", model=str(folder))
    save(ariel, DOG)
    for _ in range(2):
        answer = ariel("memory_recall", query="Rex")
        assert (answer["method"], len(answer["results"])) == ("fts", 1)
    assert caplog.text.count("Searching by words alone") == 1
    assert ("missing" if damage == "missing" else "damaged") in caplog.text

    shutil.copytree(model_folder, folder, dirs_exist_ok=True)
    ariel("memory_heal")
    assert recalled(ariel, ANIMAL) == [DOG]
