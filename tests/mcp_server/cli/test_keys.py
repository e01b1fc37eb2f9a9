"""`ariel keys` and `memory_api_key`, which share their rules, and a key's view in `explain` and `catalog`."""

import json
import shlex
import stat
import time
from datetime import datetime

import pytest
from sqlalchemy import select

from slots.store.keys import Keys, hash_of
from slots.store.tables import api_keys, logins
from tests.support.databases import PASSWORD
from tests.support.stores import add_login, files_holding, opened, store_of

DAY = 86_400
NARROW = ("--label", "laptop", "--expires", "2099-01-31", "--project", "shop", "--operator")
NARROW += ("--expose", "wiki", "--meta", "split", "--detail", "names", "--read-only")
SURFACE = {"expose": "wiki", "meta": "split", "detail": "names", "read_only": True}


@pytest.fixture
def cli(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ARIEL_DATA_DIR", str(tmp_path / "data"))
    return cli


@pytest.fixture
def on_each_engine(monkeypatch, database):
    for name, value in database.items():
        monkeypatch.setenv(f"ARIEL_{name.upper()}", value)


def listed(cli, *flags):
    return {key["id"]: key for key in cli.json("keys", "list", *flags)}


def without(surface, name):
    return {key: value for key, value in surface.items() if key != name}


def test_expiry_is_a_span_or_a_date_and_is_listed(cli, start):
    before = time.time()
    span = cli.json("keys", "create", "ann", "--expires", "90d")
    assert before - 1 <= datetime.fromisoformat(span["expires"]).timestamp() - 90 * DAY <= time.time()
    for given, stored in (("2099-01-31", "2099-01-31T23:59:59Z"), ("2099-01-31T09:00+02:00", "2099-01-31T07:00:00Z")):
        key = cli.json("keys", "create", "ann", "--expires", given)
        assert listed(cli)[key["id"]]["expires"] == stored
    assert "2099-01-31 23:59" in cli("keys", "list").out and "expired" not in cli("keys", "list").out
    with store_of(start()) as store:
        old = Keys(store).create("bob", now=1, expires=DAY)
    assert "expired" in cli("keys", "list").out
    assert "expired at 1970-01-02" in cli("keys", "edit", old["id"], "--label", "late").err


@pytest.mark.parametrize(
    ("flags", "settings", "change"),
    [
        (("--label", "desk"), {"label": "desk"}, {"label": "desk"}),
        (("--expires", "never"), {"expires": "never"}, {"expires": None}),
        (("--project", "bank"), {"project": "bank"}, {"project": "bank"}),
        (("--meta", "0"), {"meta": False}, {"surface": without(SURFACE, "meta")}),
        (("--profile", "core"), {"profile": "core"}, {"surface": without(SURFACE, "expose") | {"profile": "core"}}),
        (("--expose", ""), {"expose": ""}, {"surface": SURFACE | {"expose": ""}}),
        (("--clear", "expose"), {"clear": ["expose"]}, {"surface": without(SURFACE, "expose")}),
        (("--clear", "detail"), {"clear": ["detail"]}, {"surface": without(SURFACE, "detail")}),
        (("--clear", "read-only"), {"clear": ["read_only"]}, {"surface": without(SURFACE, "read_only")}),
        (("--clear", "surface", "--meta"), {"clear": ["surface"], "meta": "on"}, {"surface": {"meta": "on"}}),
        (
            ("--clear", "label,expires", "--clear", "project"),
            {"clear": ["label", "expires", "project"]},
            {"label": "", "expires": None, "project": None},
        ),
    ],
)
def test_an_edit_changes_only_what_is_named_by_either_route(cli, start, flags, settings, change):
    ariel = start(expose="all")
    narrow = {"expires": "2099-01-31", "project": "shop", **SURFACE}
    typed = cli.json("keys", "create", "ann", *(flag for flag in NARROW if flag != "--operator"))
    called = ariel("memory_api_key", action="create", user_id="ann", label="laptop", settings=narrow)
    before = listed(cli)
    assert before[typed["id"]] | {"id": 0, "created": 0} == before[called["id"]] | {"id": 0, "created": 0}

    assert set(cli.json("keys", "edit", typed["id"], *flags)["changed"]) == set(change)
    ariel("memory_api_key", action="edit", api_key=called["api_key"], settings=settings)
    assert listed(cli) == {key_id: key | change for key_id, key in before.items()}


@pytest.mark.parametrize(
    ("flags", "settings", "message"),
    [
        (("--expires", "soon"), {"expires": "soon"}, "90d"),
        (("--expires", ""), {"expires": ""}, "90d"),
        (("--expires", "999999w"), {"expires": "999999w"}, "90d"),
        (("--expires", "2020-01-01"), {"expires": "2020-01-01"}, "has passed"),
        (("--expose", "wikki"), {"expose": "wikki"}, "Did you mean 'wiki'?"),
        (("--expose", "wiki", "--profile", "core"), {"expose": "wiki", "profile": "core"}, "one choice"),
        (("--meta", "twice"), {"meta": "twice"}, "split"),
        (("--project", " ", "--label", "x"), {"project": " ", "label": "x"}, "project"),
        (("--project", "a\tb"), {"project": "a\tb"}, "printable"),
        (("--label", "a\nb"), {"label": "a\nb"}, "printable"),
        (("--clear", "owner"), {"clear": ["owner"]}, "Only these can be cleared"),
        (("--clear", "label", "--label", "x"), {"clear": ["label"], "label": "x"}, "both given and cleared"),
        ((), {}, "Name something"),
    ],
)
def test_a_bad_edit_is_refused_alike_by_either_route(cli, start, flags, settings, message):
    key_id = cli.json("keys", "create", "ann", "--label", "laptop")["id"]
    before = listed(cli)
    refused = cli("keys", "edit", key_id, *flags)
    assert refused.status == 2 and message in refused.err
    assert message in start(expose="all").error("memory_api_key", action="edit", api_key=key_id, settings=settings)
    assert listed(cli) == before


def test_an_edit_neither_revives_a_revoked_key_nor_drops_a_surface_that_it_cannot_read(cli, start):
    revoked, odd = (cli.json("keys", "create", "ann")["id"] for _ in range(2))
    cli("keys", "revoke", revoked)
    assert "revoked for good" in cli("keys", "edit", revoked, "--expires", "1d").err
    with store_of(start()) as store, store.connection(writes=True) as connection:
        connection.execute(api_keys.update().values(surface='{"until":5}'))
    assert cli.json("keys", "edit", odd, "--label", "odd")["surface"] == {"until": 5}
    assert "clear `surface`" in cli("keys", "edit", odd, "--read-only").err
    assert cli.json("keys", "edit", odd, "--read-only", "--clear", "surface")["surface"] == {"read_only": True}


@pytest.mark.usefixtures("on_each_engine")
@pytest.mark.parametrize("route", ["command", "tool"])
def test_revoking_a_user_ends_their_keys_and_logins_and_nobody_elses(cli, ariel, route):
    made = [cli.json("keys", "create", user)["id"] for user in ("ann", "ann", "ann", "bob")]
    cli("keys", "revoke", made[0])
    with store_of(ariel) as store:
        for owner, server in (("ann", "tracker"), ("ann", "mail"), ("bob", "mail")):
            add_login(store, owner, server, f"token-of-{owner}")
        if route == "command":
            done = cli.json("keys", "revoke", "--user-id", "ann")
        else:
            done = ariel("memory_api_key", action="revoke", target_user_id="ann")
        assert done == {"user_id": "ann", "revoked_keys": made[1:3], "logins_deleted": 2}
        with store.connection(writes=False) as connection:
            assert list(connection.scalars(select(logins.c.owner))) == ["bob"]
    assert [bool(key["revoked"]) for key in listed(cli).values()] == [True, True, True, False]
    assert not files_holding(ariel, "token-of-ann")


def test_a_broken_config_names_the_way_to_revoke_without_it(cli, tmp_path, monkeypatch):
    key_id = cli.json("keys", "create", "ann")["id"]
    (tmp_path / "broken.toml").write_text("[[bad")
    monkeypatch.setenv("ARIEL_CONFIG", str(tmp_path / "broken.toml"))
    assert "--config /dev/null" in cli("keys", "revoke", key_id).err
    assert cli.json("keys", "revoke", key_id, "--config", "/dev/null")["revoked"]


def test_revoking_a_user_takes_their_exact_name_and_no_default(cli, start, monkeypatch):
    cli("keys", "create", "alice")
    monkeypatch.setenv("ARIEL_USER_ID", "alice")
    assert cli("keys", "revoke").status == 2
    assert "`target_user_id`" in start(expose="all").error("memory_api_key", action="revoke", user_id="alice")
    misspelt = cli("keys", "revoke", "--user-id", "alise")
    assert misspelt.status == 1 and "Did you mean 'alice'?" in misspelt.err
    assert not any(key["revoked"] for key in listed(cli).values())


@pytest.mark.usefixtures("on_each_engine")
def test_each_command_names_its_store_and_only_a_new_key_creates_one(cli, ariel, tmp_path):
    with store_of(ariel) as store:
        place = store.backend.location
        for arguments in (("list",), ("revoke", "00000000"), ("backup", tmp_path / "keys.json")):
            assert f"There is no store at {place}" in cli("keys", *arguments).err
        assert cli("keys", "create", "ann", "--expires", "soon").status == 2
        assert not store.exists()
    first = cli("keys", "create", "ann")
    assert place in first.err and "a new one was created" in first.err and hash_of(first.out.strip())
    key, file = first.out.strip(), tmp_path / "keys.json"
    commands = [("create", "bob"), ("list",), ("edit", key, "--label", "x"), ("backup", file), ("restore", file)]
    for arguments in (*commands, ("revoke", key), ("revoke", "--user-id", "bob")):
        done = cli("keys", *arguments, "--json")
        assert json.loads(done.out) and f"The store is {place}" in done.err
        assert PASSWORD not in done.err and key not in done.err


@pytest.mark.usefixtures("on_each_engine")
def test_a_backup_of_keys_is_private_and_restores_whole_into_another_store(cli, tmp_path, monkeypatch):
    live, revoked = cli.json("keys", "create", "zoë", *NARROW), cli.json("keys", "create", "bob")
    cli("keys", "revoke", revoked["id"])
    file, before = tmp_path / "keys.json", listed(cli)
    assert cli.json("keys", "backup", file) == {"path": str(file), "keys": 2, "revoked": 1}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and live["api_key"][-32:] not in file.read_text()
    assert "exists already" in cli("keys", "backup", file).err

    monkeypatch.delenv("ARIEL_DATABASE_URL", raising=False)
    monkeypatch.setenv("ARIEL_DATA_DIR", str(tmp_path / "new"))
    done = cli.json("keys", "restore", file)
    assert (done["added"], done["added_revoked"], listed(cli)) == ([live["id"]], [revoked["id"]], before)
    with opened(tmp_path / "new") as store:
        assert Keys(store).get(live["api_key"]).owner == "zoë"


@pytest.mark.usefixtures("on_each_engine")
def test_a_restore_undoes_no_revocation_and_no_edit_and_says_so(cli, tmp_path):
    file = tmp_path / "keys.json"
    revoked, edited, same, revoked_elsewhere = (cli.json("keys", "create", "ann")["id"] for _ in range(4))
    cli("keys", "backup", file)
    document = json.loads(file.read_text())
    document["keys"][3]["revoked"] = 60
    document["keys"].append(document["keys"][2] | {"id": "ffffffff", "hash": "f" * 64})
    file.write_text(json.dumps(document), encoding="utf-16")
    cli("keys", "revoke", revoked)
    cli("keys", "edit", edited, "--read-only", "--expires", "1d")
    expected = listed(cli)
    expected[revoked_elsewhere]["revoked"] = "1970-01-01T00:01:00Z"
    expected["ffffffff"] = expected[same] | {"id": "ffffffff"}

    said = cli("keys", "restore", file).out.splitlines()
    assert listed(cli) == expected
    assert said[:5] == [
        "Added: ffffffff",
        f"Revoked, as the backup has them: {revoked_elsewhere}",
        f"Still revoked, though the backup is from before that: {revoked}",
        f"Kept as the store has it: {edited}, which differs from the backup in surface, expires",
        "Unchanged: 1 key",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda document: document.update(version=2, more=True), "has version 2, and this Ariel reads up to 1"),
        (lambda document: document.update(format="ariel-export"), "not a backup of keys"),
        (lambda document: document["keys"][1].pop("expires"), "`keys.1.expires`"),
        (lambda document: document["keys"][1].update(id=document["keys"][0]["id"]), "shares its id or its hash"),
    ],
)
def test_a_newer_or_damaged_backup_of_keys_is_refused_whole(cli, tmp_path, damage, message):
    file, other = tmp_path / "keys.json", ("--data-dir", tmp_path / "other")
    for user in ("ann", "bob"):
        cli("keys", "create", user)
    cli("keys", "backup", file)
    document = json.loads(file.read_text())
    damage(document)
    file.write_text(json.dumps(document))
    refused = cli("keys", "restore", file, *other)
    assert refused.status == 1 and message in refused.err
    assert (listed(cli, *other), json.loads(file.read_text())) == ({}, document)


@pytest.mark.parametrize(
    ("flags", "tool", "rule"),
    [
        (("--expose", "context"), "wiki_read", "key"),
        (("--expose", "wiki,-tool:wiki_add", "--read-only"), "wiki_add", "key"),
        (("--read-only",), "wiki_add", "read_only"),
        ((), "memory_backup", "operator"),
    ],
)
def test_explain_says_why_a_key_lacks_a_tool_and_its_fix_works(cli, flags, tool, rule):
    key_id = cli.json("keys", "create", "ann", *flags)["id"]
    explain = ("explain", tool, "--profile", "all", "--key", key_id)
    hidden = cli.json(*explain)
    assert (hidden["placement"], hidden["rule"]) == ("hidden", rule)
    assert hidden["decided_by"][0]["source"] == f"key {key_id} of ann"
    for command in hidden["fix"].split("`")[1::2]:
        assert cli(*shlex.split(command)[1:]).status == 0
    assert cli.json(*explain)["placement"] == "flat"


def test_a_keys_view_is_within_the_servers_and_warns_if_the_key_is_refused(cli):
    key_id = cli.json("keys", "create", "ann", "--expose", "wiki,review", "--meta")["id"]
    view = ("--expose", "agent,-wiki", "--key", key_id)
    whole = cli.json("explain", *view)
    assert whole == cli.json("catalog", *view)
    assert ([row["name"] for row in whole["dispatchers"]], whole["meta"]) == (["review"], "1")
    assert cli.json("explain", "wiki_add", *view)["decided_by"][0]["value"] == "agent,-wiki"
    assert "ariel call" not in cli("explain", "daily_brief", *view).out
    cli("keys", "revoke", key_id)
    assert "is revoked" in cli("explain", "wiki_add", *view).err
    assert "No key has the id" in cli("catalog", "--key", "00000000").err
    assert cli("catalog", *view, "--user-id", "bob").status == cli("explain").status == 2
