"""`ariel memory` and `ariel store` across projects."""

import io
import shlex
import sys
from contextlib import chdir

import pytest

from mcp_server.cli.commands.memory import command
from mcp_server.repositories import ID_FILE
from tests.support.foreign import entity, relation, write_lines
from tests.support.repositories import repository
from tests.support.stores import episodes, files_holding, rows, store_of, values, write_every_type

MARK = "quokka"


@pytest.fixture
def agent_in(start, tmp_path, monkeypatch, database):
    monkeypatch.setenv("ARIEL_DATA_DIR", str(tmp_path / "data"))
    for name, value in database.items():
        monkeypatch.setenv(f"ARIEL_{name.upper()}", value)

    def agent_in(folder):
        """Also makes it the folder of the commands that follow."""
        monkeypatch.chdir(folder)
        agent = start(expose="all")
        agent.clock.time = 1_700_000_000.0
        return agent

    return agent_in


@pytest.fixture
def bank(agent_in, tmp_path):
    return agent_in(repository(tmp_path / "bank"))


@pytest.fixture
def shop(agent_in, tmp_path, bank):
    return agent_in(repository(tmp_path / "shop", "https://example.com/shop"))


@pytest.fixture
def editor(monkeypatch):
    script = "import sys, pathlib; file = pathlib.Path(sys.argv[1]); print(file.read_text()); file.write_text('edited')"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-I", "-S", "-c", script]))


def remember(agent, key, value, **more):
    return str(agent("memory_remember", key=key, value=value, **more)["entry_id"])


def listed(cli, *flags):
    return {(row["project"], row["text"]) for row in cli.json("memory", "list", *flags)["memories"]}


def rows_of(agent, project):
    with store_of(agent) as store:
        tables = rows(store)
    (uid,) = [row.uid for row in tables.pop("projects") if row.name == project]
    return {name: [row for row in found if row.project == uid] for name, found in tables.items()}


def test_no_command_in_one_project_shows_changes_or_erases_anothers_record(cli, bank, shop, editor, tmp_path):
    remember(bank, "plan", f"An early {MARK}")
    marked = remember(bank, "plan", f"The {MARK} merger")
    bank("memory_history", action="snapshot_create", name="before")
    remember(bank, "secret", f"A private {MARK}", visibility="private")
    before = rows_of(bank, "bank")
    names = [[marked], [f"id:{marked}"], ["secret"], ["before"], ["plan"], ["plan", marked]]
    lines = {
        "list": [[], ["--all"], ["--project", "none"], ["--project", "."]],
        "search": [["merger"], ["plan"]],
        **dict.fromkeys(("show", "edit", "undo"), names),
        "forget": [*names, *([*name, "--erase"] for name in names)],
        "move": [[*name, *target] for name in names for target in (["--everywhere"], ["--to", "."])],
        "projects": [[]],
        "join": [["."], ["bank"]],
        "erase-project": [["bank"], ["none", "--yes"], [".", "--yes"]],
    }
    assert lines.keys() == {name for name in command if not name.startswith("-")}
    for name, variants in lines.items():
        statuses = set()
        for arguments in variants:
            remember(shop, "plan", "Ours")
            remember(shop, "plan", "Ours again")
            outcome = cli("memory", name, *arguments, "--json")
            statuses.add(outcome.status)
            assert MARK not in outcome.out + outcome.err, (name, arguments)
            assert rows_of(bank, "bank") == before, (name, arguments)
        assert 0 in statuses, name
    assert MARK in cli("memory", "show", marked, "--project", "bank").out


def test_a_listing_names_each_project_and_an_unknown_one_is_an_error(cli, bank, shop, monkeypatch):
    remember(bank, "port", "1")
    remember(bank, "tea", "green", everywhere=True)
    assert listed(cli, "--project", "shop") == {(None, "green")}
    remember(shop, "port", "2")
    assert listed(cli) == {("shop", "2"), (None, "green")}
    assert listed(cli, "--project", "bank") == {("bank", "1"), (None, "green")}
    assert listed(cli, "--project", "none") == {(None, "green")}
    assert listed(cli, "--all-projects") == {("bank", "1"), ("shop", "2"), (None, "green")}
    assert cli.json("memory", "search", "port", "--all-projects")["count"] == 2
    assert "(everywhere)" in cli("memory", "list").out and "adds 1 other project" in cli("memory", "list").words
    assert "fact of bank" in cli("memory", "show", "port", "--all-projects").err
    refused = cli("memory", "list", "--project", "bnak")
    assert refused.status == 1 and "Did you mean 'bank'" in refused.err
    found = {row["name"]: (row["records"], row["current"]) for row in cli.json("memory", "projects")["projects"]}
    assert found == {"bank": (1, False), "shop": (1, True), "none": (1, False)}
    monkeypatch.setenv("ARIEL_PROJECT", "bank")
    assert ("bank", "1") in listed(cli)


def test_several_names_are_all_or_nothing(cli, shop):
    ids = [remember(shop, key, "first") for key in "abc"]
    assert cli("memory", "forget", *ids, "999").status == 1 and len(values(shop)) == 3
    assert cli.json("memory", "forget", *ids, "a")["count"] == 3 and values(shop) == {}
    assert cli.json("memory", "undo", ids[0], ids[1], ids[0])["count"] == 2
    assert cli.json("memory", "show", "a", "b")["count"] == 2
    assert cli.json("memory", "forget", "a", "b", "--erase")["count"] == 2 and listed(cli, "--all") == {("shop", None)}
    assert cli("memory", "forget").status == 2


def test_what_holds_everywhere_is_corrected_and_forgotten_for_all(cli, bank, shop, editor):
    common = remember(bank, "tea", "green", everywhere=True)
    assert "for all projects" in cli("memory", "edit", "tea").words
    assert values(bank) == {"tea": "edited"} and listed(cli, "--all-projects") == {(None, "edited")}
    cli.json("memory", "undo", "tea")
    assert listed(cli, "--all-projects") == {(None, "green")}
    for flags in ([], ["--erase"]):
        remember(shop, "tea", "black")
        assert f"fact {common} still holds everywhere" in cli("memory", "forget", "tea", *flags).words
        assert values(shop) == {"tea": "green"}
    remember(shop, "tea", "black")
    assert cli.json("memory", "forget", common, "--erase")["everywhere"]
    assert (values(bank), values(shop)) == ({}, {"tea": "black"})


def test_a_move_takes_parts_history_and_predecessors_along(cli, bank, shop):
    remember(bank, "other", "So that the project exists")
    write_every_type(shop)
    old = shop("think", text="Deploy on Fridays", kind="rule")["actions"][0]["id"]
    new = shop("think", text="Never deploy late", kind="rule", replaces=old)["actions"][0]["id"]
    branch = shop("memory_branch", action="list")["branches"][0]["id"]
    moved = cli.json("memory", "move", new, "launch", branch, "later", "database", "private", "--to", "bank")
    assert old in moved["parts"]
    recalled = str(bank("project", action="recall", name="launch"))
    assert "Ship in April" in recalled and "docs/plan.md" in recalled
    assert "Try a queue" in str(bank("memory_branch", action="read", name="trial", key="queue"))
    assert bank("memory_stash", action="pop", name="later")["scratchpad_items"] == 1
    assert "MySQL" in str(bank("memory_fact_blame", key="database"))
    assert "private" not in values(bank)
    left = {row.type for row in rows_of(shop, "shop")["records"]}
    assert left.isdisjoint({"project", "decision", "mapping", "branch", "branch_fact", "stash", "stashed"})


def request(agent, text):
    said = agent("memory_hook", event="new_message", payload={"text": f"Remember that {text}"})
    return str(said["results"][0]["records"][0]["id"])


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize("text", ["User's salary is 95000 euros", "my salary is 95000 euros"], ids=["same", "similar"])
def test_a_private_fact_leaves_its_copies_only_when_they_may_show(cli, bank, shop, everywhere, text):
    remember(bank, "other", "So that the project exists")
    copy = request(shop, text)
    fact = remember(shop, "salary", "User's salary is 95000 euros", visibility="private", everywhere=everywhere)
    assert f"another project: {copy}, " in " ".join(cli("memory", "move", fact, "--to", "bank").err.split())
    assert "95000" not in str(shop("wake_up")) + str(shop("memory_context"))
    cli.json("memory", "move", fact, "--to", "bank", "--show-copies")
    assert "95000" in str(shop("wake_up")) and "95000" not in str(bank("wake_up"))


def test_a_copy_moves_only_with_every_value_that_withholds_it(cli, bank, shop):
    remember(bank, "other", "So that the project exists")
    texts = {"pet": f"the {MARK} is ill", "flat": "the flat is in Lindenweg"}
    copy = request(shop, " and ".join(texts.values()))
    message = str(int(copy) + 1)
    pet, flat = (remember(shop, key, text, visibility="private") for key, text in texts.items())
    for chosen in ([copy], [pet], [copy, message, pet], [copy, pet, flat]):
        assert "--show-copies" in cli("memory", "move", *chosen, "--to", "bank").err
    cli.json("memory", "move", copy, message, pet, flat, "--to", "bank")
    for key, text in texts.items():
        assert "Remember that" not in str(bank("wake_up"))
        remember(bank, key, text, visibility="visible")
    assert "Remember that" in str(bank("wake_up"))


def test_a_message_that_repeats_a_forgotten_value_stops_its_move(cli, bank, shop):
    remember(bank, "other", "So that the project exists")
    shop("memory_hook", event="new_message", payload={"text": "So the vendor is Globex Industries now"})
    remember(shop, "vendor", "the vendor is Globex Industries")
    shop("forget", key="vendor")
    remember(shop, "vendor", "Initech")
    assert "--show-copies" in cli("memory", "move", "vendor", "--to", "bank").err


def test_a_move_is_refused_whole_and_a_decision_gets_a_holder(cli, bank, shop):
    for agent in (bank, shop):
        remember(agent, "port", "1")
    remember(shop, "tea", "green")
    assert "Nothing was moved" in cli("memory", "move", "tea", "port", "--to", "bank").err
    assert values(bank) == {"port": "1"}
    assert cli("memory", "move", "tea").status == 2 and cli("memory", "move", "tea", "--to", "new").status == 1
    cli.json("memory", "move", "tea", "--everywhere")
    assert "tea" in values(bank)
    cli.json("memory", "move", "tea", "--to", ".")
    assert "tea" not in values(bank)
    shop("project", action="decision", name="launch", decision="Ship in April")
    (decision,) = cli.json("memory", "list", "--type", "decision")["memories"]
    cli.json("memory", "move", decision["id"], "--to", "bank")
    assert "Ship in April" in str(bank("project", action="recall", name="launch"))


def test_erasing_a_project_leaves_no_row_and_no_byte(cli, bank, agent_in, tmp_path, monkeypatch, database):
    remember(bank, "tea", "green", everywhere=True)
    remember(bank, "merger", f"With {MARK} Ltd", everywhere=True)
    bank("memory_history", action="snapshot_create", name="before")
    client = agent_in(repository(tmp_path / f"{MARK}-site", f"https://example.com/{MARK}"))
    cli.json("memory", "move", "merger", "--to", ".")
    write_every_type(client)
    backup = cli.json("store", "backup")["path"]
    key = cli.json("keys", "create", "default", "--project", "bank")["id"]
    assert "--yes" in cli("memory", "erase-project", ".").err
    monkeypatch.setattr(sys, "stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})("n\ny\n"))
    assert cli("memory", "erase-project", ".").status == 1 and "database" in values(client)
    assert backup in cli("memory", "erase-project", f"{MARK}-site").out
    assert values(client) == {"tea": "green"}
    with store_of(bank) as store:
        tables = rows(store)
    (kept,) = tables.pop("projects")
    assert {row.project for found in tables.values() for row in found} == {"", kept.uid}
    assert MARK not in str(tables) and files_holding(bank, MARK) == files_holding(bank, "walrus") == []
    assert cli.json("memory", "erase-project", "bank", "--yes")["remaining"]["api_keys"] == [key]


def test_joining_keeps_what_both_have_saved(cli, shop, agent_in, tmp_path):
    write_every_type(shop)
    clone = agent_in(repository(tmp_path / "clone", "git@example.com:shop.git"))
    clone.clock.advance(days=1)
    write_every_type(clone)
    remember(clone, "database", "We keep orders in SQLite")
    count = sum(len(rows_of(shop, name)["records"]) for name in ("shop", "clone"))
    done = cli.json("memory", "join", "shop")
    assert sorted(done["renamed"]) == ["later-2", "monday-2", "trial-2"] and done["binned"]
    assert len(rows_of(shop, "shop")["records"]) == count
    assert values(shop) == values(clone) and values(shop)["database"] == "We keep orders in SQLite"
    assert "Try a queue" in str(shop("memory_branch", action="read", name="trial-2", key="queue"))
    assert [row["name"] for row in cli.json("memory", "projects")["projects"]] == ["shop", "none"]
    assert cli.json("memory", "join", "shop")["status"] == "unchanged"


def test_a_join_that_cannot_write_its_id_changes_nothing(cli, bank, shop, tmp_path):
    (tmp_path / "shop" / ".git" / ID_FILE).mkdir()
    remember(bank, "a", "1")
    remember(shop, "b", "2")
    assert "cannot be written" in cli("memory", "join", "bank", "--yes").err
    assert listed(cli, "--all-projects") == {("bank", "1"), ("shop", "2")}


def test_a_folder_that_becomes_a_repository_is_told_for_a_week_and_can_join(cli, agent_in, tmp_path):
    (tmp_path / "notes").mkdir()
    agent = agent_in(tmp_path / "notes")
    agent("think", text="Before git")
    repository(tmp_path / "notes")
    agent("think", text="After git")
    assert "ariel memory join notes`" in agent("wake_up")["same_project"]
    agent.clock.advance(days=8)
    assert "same_project" not in agent("wake_up")
    assert cli.json("memory", "join", "notes")["project"] == "notes"
    assert sorted(episodes(agent)) == ["After git", "Before git"]


def test_a_markdown_export_has_every_project_under_its_name(cli, bank, shop, tmp_path):
    remember(bank, "port", "of the bank")
    remember(shop, "port", "of the shop")
    remember(shop, "tea", "green", everywhere=True)
    out = tmp_path / "notes"
    assert cli.json("store", "export", "--markdown", out)["records"] == 3
    assert "of the bank" in (out / "projects/bank-1/user/facts.md").read_text()
    assert "project shop" in (out / "projects/shop-2/user/facts.md").read_text()
    assert "green" in (out / "user/facts.md").read_text()
    assert "## Project shop" in (out / "README.md").read_text()


def test_two_foreign_memories_with_the_same_names_stay_in_their_projects(cli, bank, shop, tmp_path):
    def load(note, *flags):
        items = [entity("Server", "host", "Runs Linux", note), relation("Server", "has", "Disk")]
        return cli("store", "import", write_lines(tmp_path / "memory.json", items), *flags)

    assert "project shop" in load("Port 1", "--project", "shop").words
    with chdir(tmp_path / "bank"):
        assert load("Port 2", "--project", ".").status == 0
    assert load("Port 1", "--project", "shop").status == 0 and load("Port 3", "--project", "shpo").status == 1
    for agent, port in ((shop, "Port 1"), (bank, "Port 2")):
        assert sorted(values(agent).values()) == [f"Server: {port}", "Server: Runs Linux"]
        assert len(agent("memory_graph_edges")["edges"]) == 1
    exported = cli.json("store", "export")["path"]
    assert "keeps its projects" in cli("store", "import", exported, "--project", "shop").err


def corrected_rule(agent):
    old = agent("think", text=f"Deploy to {MARK}", kind="rule")["actions"][0]["id"]
    return old, agent("think", text="Deploy with make ship", replaces=old)["actions"][0]["id"]


def test_erasing_a_memory_takes_what_it_replaced(cli, shop):
    _, new = corrected_rule(shop)
    assert cli.json("memory", "forget", new, "--erase")["erased"]
    assert cli.json("memory", "list", "--all")["memories"] == []


def test_an_erasure_names_what_stays_in_other_projects(cli, bank, shop, tmp_path):
    old, new = corrected_rule(shop)
    cli("memory", "move", new, "--everywhere")
    remember(shop, "deploy", "Deploy with make ship")
    with chdir(tmp_path / "bank"):
        said = cli("memory", "forget", new, "--erase").words
    assert f"bin of project shop, by id: {old}." in said and "have the same text: shop" in said
    assert MARK not in said and MARK in cli("memory", "show", old).words


@pytest.mark.parametrize("target", [["--everywhere"], ["--to", "bank"]])
def test_a_restore_shows_no_private_value_in_a_project_that_it_was_moved_to(cli, bank, shop, target):
    bank("memory_hook", event="new_message", payload={"text": "I earn 95000 euros at the moment"})
    shop("memory_remember", key="salary", value="95000 euros", visibility="private", everywhere=False)
    saved = shop("memory_backup", action="now")["name"]
    assert cli("memory", "move", "salary", *target).status == 0
    assert "private or hidden now" in shop.error("memory_backup", action="restore", backup_name=saved)


def test_an_import_after_a_restore_keeps_a_projects_value_private(cli, shop, tmp_path):
    shop("memory_remember", key="editor", value="Helix", everywhere=True)
    saved = shop("memory_backup", action="now")["name"]
    salary = {"key": "salary", "value": "95000 euros", "everywhere": False}
    shop("memory_remember", **salary)
    assert cli("store", "export", tmp_path / "showing.json").status == 0
    shop("memory_remember", **salary, visibility="private")
    shop("memory_backup", action="restore", backup_name=saved)
    assert cli("store", "export", tmp_path / "restored.json").status == 0
    assert cli("store", "import", tmp_path / "restored.json", "--user-id", "bob").status == 0
    assert cli("store", "import", tmp_path / "showing.json").status == 0
    assert cli.json("memory", "show", "salary")["state"] == "private"
