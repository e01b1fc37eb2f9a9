import itertools
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from slots.store.model import LAYERS, Scope, Type
from slots.store.transfer.export_format import read_export
from slots.store.transfer.exporting import export
from slots.store.transfer.importing import import_export
from tests.support.harness import Clock
from tests.support.stores import episodes, found, memory, opened, rows, store_of, values, write_every_type

TOKEN = "ghp_" + "a1B2" * 9


def exported(ariel, **arguments):
    return Path(ariel("memory_data", action="export", **arguments)["path"])


def load(ariel, path, owner):
    return ariel("memory_data", action="import", file_path=path.name, target_user_id=owner)


def rewrite(path, change):
    document = json.loads(path.read_text(encoding="utf-8"))
    change(document)
    path.write_text(json.dumps(document))


def test_an_import_reproduces_every_type_and_a_second_adds_nothing(ariel):
    write_every_type(ariel)
    ariel("memory_remember", key="secret", value="Not the default user's", user_id="eve")
    path = exported(ariel)
    assert ariel("memory_data")["exports"][0].items() >= {"name": path.name, "user_id": "default"}.items()
    load(ariel, path, "bob")
    with store_of(ariel) as store:
        copy, everything = memory(store, "bob"), rows(store)
        assert copy == memory(store, "default")
        assert {record["type"] for record in copy["records"]} == set(Type)
        again = [load(ariel, path, owner) for owner in ("bob", "default")]
        assert rows(store) == everything
    assert {result[count] for result in again for count in ("added", "updated", "links", "changes")} == {0}
    assert found(ariel, "walrus", user_id="bob") == ["A pinned walrus"]
    ariel("memory_branch", action="merge", name="trial", user_id="bob")
    assert values(ariel, user_id="bob")["queue"] == "Try a queue"
    ariel("memory_history", action="snapshot_restore", name="monday", user_id="bob")
    assert values(ariel, user_id="bob") == values(ariel)


def test_the_newer_fact_wins_and_the_older_stays_in_history(ariel):
    ariel("memory_remember", key="city", value="Oslo", user_id="bob")
    ariel("memory_remember", key="city", value="Lima")
    ariel("memory_remember", key="pet", value="Cat")
    ariel("memory_remember", key="pet", value="Dog", user_id="bob")
    assert load(ariel, exported(ariel), "bob").items() >= {"added": 0, "updated": 1, "kept": 1}.items()
    assert values(ariel, user_id="bob") == {"city": "Lima", "pet": "Dog"}
    assert (found(ariel, "Lima", user_id="bob"), found(ariel, "Oslo", user_id="bob")) == (["Lima"], [])
    assert "Oslo" in str(ariel("memory_fact_blame", key="city", user_id="bob"))


def test_an_import_brings_back_what_was_forgotten_since(ariel):
    for key, binned in (("binned", True), ("erased", False)):
        ariel("memory_remember", key=key, value="Back again")
        path = exported(ariel)
        ariel("forget", key=key, scope="exact", shadow_bin=binned)
        assert ("back from the bin (1)" in load(ariel, path, "default")["warning"]) is binned
        assert values(ariel)[key] == "Back again"


def test_erasing_a_merged_fact_reaches_the_snapshot_that_came_with_it(ariel):
    ariel("memory_remember", key="city", value="Oslo", user_id="bob")
    ariel("memory_remember", key="city", value="Zanzibar")
    ariel("memory_history", action="snapshot_create", name="monday")
    load(ariel, exported(ariel), "bob")
    ariel("forget", key="city", scope="exact", shadow_bin=False, user_id="bob")
    with store_of(ariel) as store:
        assert "Zanzibar" not in str(memory(store, "bob"))


def test_an_import_masks_credentials_wherever_they_stand(ariel):
    ariel("memory_remember", key="key PLANTED", value="First PLANTED")
    ariel("memory_remember", key="key PLANTED", value="Second PLANTED")
    ariel("memory_graph_add", action="causal", content="Cause", outcome="Effect", relation="led_to", tags=["PLANTED"])
    path = exported(ariel)
    path.write_text(
        path.read_text().replace("PLANTED", TOKEN).replace("led_to", TOKEN).replace("memory_remember", TOKEN)
    )
    assert "masked" in load(ariel, path, "bob")
    with store_of(ariel) as store:
        assert TOKEN not in str(memory(store, "bob"))
    assert list(values(ariel, user_id="bob").values()) == ["Second [masked]"]


def last(section, **fields):
    return lambda document: document[section][-1].update(fields)


def test_a_bad_file_is_refused_whole_with_its_cause(start, database):
    ariel = start(expose="all", max_text_bytes=1000, **database)
    ariel("memory_graph_add", action="causal", content="Cause", outcome="Effect", relation="led_to")
    ariel("memory_remember", key="city", value="Lima")
    path = exported(ariel)
    good = path.read_text()
    faults = [
        (lambda document: document.update(version=4), "has format 4"),
        (lambda document: document.update(format="other"), "not an Ariel export"),
        (lambda document: document.pop("links"), "`links`"),
        (lambda document: document["records"].append(7), "records[3]"),
        (lambda document: document["records"].append(document["records"][2] | {"uid": "other"}), "same uid or key"),
        (last("records", importance=7), "records[2]: `importance`"),
        (last("records", importance=float("nan")), "endless number"),
        (last("records", occurred=1e300), "`occurred`"),
        (last("records", type="spell"), "`type`"),
        (last("records", owner="eve"), "`owner`"),
        (last("records", key=None), "needs a key"),
        (last("records", key="k" * 501), "at most 500"),
        (last("records", body="x" * 1001), "ARIEL_MAX_TEXT_BYTES"),
        (last("records", body="a\0b"), "NUL"),
        (last("records", data={"a": ["\ud800"]}), "surrogate"),
        (last("records", type="stashed", data={"type": "note", "key": "a", "id": 1}), "data of a stashed, `id`"),
        (last("records", type="snapshot", data={"facts": [{"type": "fact"}]}), "`facts.0.occurred`"),
        (last("links", target="absent"), "links[0]: it names a record that is not in the file"),
        (last("changes", after={"type": "fact"}), "`after.occurred`"),
    ]
    with store_of(ariel) as store:
        before = rows(store)
        for fault, cause in faults:
            path.write_text(good)
            rewrite(path, fault)
            spoiled = path.read_bytes()
            assert cause in ariel.error("memory_data", action="import", file_path=path.name, target_user_id="bob")
            assert path.read_bytes() == spoiled
        for content in (good[:-20].encode(), b"", b"\x81\xff\x00", b"[" * 100_000):
            path.write_bytes(content)
            assert "cut short or not JSON" in ariel.error("memory_data", action="import", file_path=path.name)
        assert rows(store) == before


def test_the_import_limit_holds_to_the_byte(start):
    ariel = start(expose="all")
    ariel("memory_episode_save", summary="Fits")
    path = exported(ariel)
    tight = start(expose="all", max_import_bytes=path.stat().st_size)
    assert load(tight, path, "bob")["added"] == 1
    path.write_bytes(path.read_bytes() + b" ")
    assert "ARIEL_MAX_IMPORT_BYTES" in tight.error("memory_data", action="import", file_path=path.name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_export_saved_again_by_an_editor_imports(start, encoding):
    ariel = start(expose="all")
    ariel("memory_episode_save", summary="Café \\u0000")
    path = exported(ariel)
    pretty = json.dumps(json.loads(path.read_bytes()), indent=2, ensure_ascii=False, sort_keys=True)
    path.write_text(pretty, encoding=encoding, newline="\r\n")
    load(ariel, path, "bob")
    assert episodes(ariel, user_id="bob") == ["Café \\u0000"]


_texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12) | st.just(f"key {TOKEN}")
_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_texts, inner, max_size=2),
    max_leaves=4,
)
_fields = st.fixed_dictionaries(
    {"body": _texts},
    optional={
        "importance": st.floats(0, 1),
        "visibility": st.sampled_from(["visible", "pinned", "private", "hidden"]),
        "tags": st.lists(_texts, max_size=2),
        "data": st.dictionaries(_texts, _json, max_size=2),
        "expires": st.floats(1, 4e9),
    },
)
_steps = st.lists(
    st.tuples(
        st.sampled_from(["put", "put", "add", "remove", "destroy", "link"]),
        st.sampled_from(LAYERS),
        st.sampled_from([Type.FACT, Type.PAGE, Type.NOTE, Type.MESSAGE]),
        st.sampled_from(["a", "b", "%_'"]),
        _fields,
    ),
    min_size=1,
    max_size=12,
)


def _play(store, owner, steps, clock):
    for verb, layer, type, key, fields in steps:
        with store.transaction(owner, "test", True, clock) as transaction:
            space = transaction.space(layer)
            record = space.by_key(type, key)
            if verb == "add":
                space.add(Type.EPISODE, **fields)
            elif verb == "put" or record is None:
                space.put(type, key, **fields)
            elif verb == "remove":
                space.remove(record)
            elif verb == "destroy":
                space.destroy([record], keep_history=True)
            else:
                space.links.add(record, space.find(None, scope=Scope.ANY)[-1], key, fields.get("importance", 1))


def _live_keys(store, owner):
    live = (record for record in memory(store, owner)["records"] if record["key"] and not record["deleted"])
    return {(record["layer"], record["type"], record["key"]): record["updated"] for record in live}


def test_export_then_import_holds_for_any_history(tmp_path, database):
    numbers, clock = itertools.count(), Clock()

    def send(store, source, target):
        path = tmp_path / f"{next(numbers)}.json"
        with store.transaction(source, "test", False, clock) as transaction:
            export(transaction, path)
        with store.transaction(target, "test", True, clock) as transaction:
            import_export(store, transaction, read_export(path, 10**7))

    # Shrinking a failure against a real database would outlast the time-out.
    @settings(max_examples=25, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(_steps, _steps, _steps)
    def check(shared, here, there):
        source, target = f"source {next(numbers)}", f"target {next(numbers)}"
        _play(store, source, shared, clock)
        send(store, source, target)
        assert memory(store, target) == memory(store, source)

        _play(store, target, there, clock)
        _play(store, source, here, clock)
        send(store, source, target)
        merged = memory(store, target)
        assert _live_keys(store, target).keys() >= _live_keys(store, source).keys()
        send(store, source, target)
        assert memory(store, target) == merged

    with opened(tmp_path / "data", **database) as store:
        check()


LONG_PAGE = "Vera has surgery in Lisbon on Friday\n" * 9 + "Tell no one"
APPENDED = LONG_PAGE + "\n" + " ".join(f"appointment{letter * 3}" for letter in "abcdefghijklmnopq")


@pytest.mark.parametrize("bodies", [[LONG_PAGE, "No plans"], [LONG_PAGE, APPENDED, APPENDED + "\nAnd so on"]])
def test_an_import_knows_the_gist_of_a_private_pages_earlier_text(tmp_path, bodies):
    clock, path = Clock(), tmp_path / "export.json"
    versions = [{"body": body, "visibility": "private"} for body in bodies]
    with opened(tmp_path / "data") as store:
        _play(store, "source", [("put", "user", Type.PAGE, "a", fields) for fields in versions], clock)
        with store.transaction("source", "test", False, clock) as transaction:
            export(transaction, path)
        with store.transaction("target", "test", True, clock) as transaction:
            import_export(store, transaction, read_export(path, 10**7))
        assert memory(store, "target") == memory(store, "source")
