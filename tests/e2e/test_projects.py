"""Which project a call has, through the installed command."""

import json
import shutil

import pytest

from mcp_server.repositories import ID_FILE
from tests.support.harness import text_of
from tests.support.repositories import git, repository
from tests.support.web import Served
from tests.support.wire import ERAS, LEGACY, MODERN, run, serve

ROOTS = {"roots": {"listChanged": True}}


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "my shop", "https://ann:hunter2@example.com/acme/shop.git")


@pytest.fixture
def bank(tmp_path):
    return repository(tmp_path / "bank")


def command(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def projects_by_text(*flags):
    return {row["text"]: row["project"] for row in command("memory", "list", "--all-projects", *flags)["memories"]}


def answer_roots(client, *uris):
    question = client.receive()
    assert question["method"] == "roots/list"
    client.send({"id": question["id"], "result": {"roots": [{"uri": uri} for uri in uris]}})


def thinking(text):
    return {"name": "think", "arguments": {"text": text}}


def test_tools_scripts_and_commands_have_the_working_directorys_project(shop, bank):
    (shop / "src").mkdir()
    with serve("--scripts", "write", cwd=shop / "src") as client:
        client("think", text="By a tool")
        result = client.call("ariel_run", {"code": "await call('think', text='By a script')"})
        assert not result.get("isError"), text_of(result)
        moved = shop.rename(shop.with_name("moved"))
        client("think", text="After a move")
    assert run("call", "think", "text=By a command", cwd=bank).returncode == 0
    expected = dict.fromkeys(("By a tool", "By a script", "After a move"), "my shop")
    assert projects_by_text() == expected | {"By a command": "bank"}
    assert command("memory", "list", cwd=moved)["count"] == 3
    assert "hunter2" not in json.dumps(command("memory", "projects"))


def test_the_first_call_waits_for_the_root_and_later_ones_follow_it(shop, bank, tmp_path):
    with serve(era=LEGACY, capabilities=ROOTS, cwd=tmp_path) as client:
        first = client.begin("tools/call", thinking("First"))
        answer_roots(client, "https://example.com/no-folder", "file://[", shop.as_uri(), bank.as_uri())
        client.finish(first)
        client("think", text="Second")
        client.send({"method": "notifications/roots/list_changed"})
        third = client.begin("tools/call", thinking("Third"))
        answer_roots(client, bank.as_uri())
        client.finish(third)
    assert projects_by_text() == {"First": "my shop", "Second": "my shop", "Third": "bank"}


def test_a_stateless_client_is_asked_for_its_root_before_anything_is_saved(shop, bank):
    with serve(era=MODERN, capabilities=ROOTS, cwd=bank) as client:
        asked = client.request("tools/call", thinking("First"))
        answers = {name: {"roots": [{"uri": shop.as_uri()}]} for name in asked["inputRequests"]}
        again = thinking("First") | {"inputResponses": answers, "requestState": asked["requestState"]}
        assert not client.request("tools/call", again).get("isError")
    assert projects_by_text() == {"First": "my shop"}


def test_a_client_that_never_gives_its_roots_has_the_working_directory(bank):
    with serve(capabilities=ROOTS, cwd=bank) as client:
        client("think", text="Unanswered")
    assert projects_by_text() == {"Unanswered": "bank"}


@pytest.mark.parametrize("era", ERAS)
def test_a_named_project_needs_no_roots(bank, era):
    with serve("--project", "books", era=era, capabilities=ROOTS, cwd=bank) as client:
        client("think", text="Named")
        assert client.inbox == []
    assert projects_by_text() == {"Named": "books"}
    assert not (bank / ".git" / ID_FILE).exists()


def test_the_background_process_uses_each_fronts_folder_home_and_results(fronts, shop, bank, tmp_path):
    home = repository(tmp_path / "home")
    git(shop, "worktree", "add", tmp_path / "feature")
    clients = {}
    for folder in (shop, bank, home, tmp_path / "feature"):
        clients[folder] = fronts.join(
            "--expose", "all", "--result-tokens", "300", cwd=folder, capabilities={}, env={"HOME": home}
        )
        clients[folder]("think", text=f"In {folder.name}")
    expected = {"In my shop": "my shop", "In feature": "my shop", "In bank": "bank", "In home": "general"}
    assert projects_by_text(*fronts.place) == expected
    clients[shop]("wiki_add", title="Long", content="A line of the page.\n" * 500)
    preview = clients[shop].call("wiki_read", {"path": "Long"})
    (held,) = (value["id"] for value in preview["_meta"].values() if "id" in value)
    assert not clients[tmp_path / "feature"].call("ariel_result", {"id": held}).get("isError")
    assert "No result is held" in clients[bank].error("ariel_result", id=held)


@pytest.mark.parametrize(("settings", "unbound"), [({}, "general"), ({"project": "served"}, "served")])
def test_over_http_a_keys_project_wins_and_no_folder_counts(shop, tmp_path, monkeypatch, settings, unbound):
    monkeypatch.chdir(shop)
    place = ("--data-dir", tmp_path / "data")
    bound = command("keys", "create", "default", "--project", "books", *place)
    plain = command("keys", "create", "default", *place, env={"ARIEL_PROJECT": "of the shell"})
    assert [key["project"] for key in command("keys", "list", *place)] == ["books", None]
    assert "books" in run("keys", "list", *place, env={"COLUMNS": 160}).stdout
    with Served(tmp_path, **settings) as server:
        server.client(bound["api_key"], capabilities=ROOTS)("think", text="Bound")
        server.client(plain["api_key"], LEGACY, capabilities=ROOTS)("think", text="Unbound")
    assert projects_by_text(*place) == {"Bound": "books", "Unbound": unbound}


def test_a_new_clone_is_told_how_to_join_and_its_running_server_follows(shop, tmp_path):
    clone = repository(tmp_path / "clone", "git@example.com:acme/shop")
    with serve(cwd=shop) as first, serve(cwd=clone) as second:
        first("think", text="Orders are kept in PostgreSQL", kind="decision")
        second("think", text="Saved meanwhile")
        told = second("wake_up")
        assert "`ariel memory join 'my shop'`" in told["same_project"] and "PostgreSQL" not in told["markdown"]
        assert "same_project" not in first("wake_up")
        assert command("memory", "join", "my shop", cwd=clone)["moved"] == 1
        shutil.rmtree(shop)
        joined = second("wake_up")
        assert "same_project" not in joined and "PostgreSQL" in joined["markdown"]
    assert set(projects_by_text().values()) == {"my shop"}


def test_a_sessions_hooks_follow_a_join_and_leave_nothing_of_an_erased_project(shop, tmp_path):
    def hook(folder, name, **more):
        event = {"hook_event_name": name, "session_id": folder.name, "cwd": str(folder), **more}
        return run("hook", "claude-code", stdin=None, input=json.dumps(event)).stdout

    clone = repository(tmp_path / "clone", "git@example.com:acme/shop")
    hook(shop, "UserPromptSubmit", prompt="Remember that staging is on port 81")
    assert "ariel memory join 'my shop'" in hook(clone, "SessionStart")
    command("memory", "join", "my shop", cwd=clone)
    hook(clone, "UserPromptSubmit", prompt="Remember that we deploy on Tuesdays")
    assert list(projects_by_text().values()) == ["my shop", "my shop"]
    command("memory", "erase-project", "my shop", "--yes")
    files = [path for path in (tmp_path / "share").rglob("*") if path.is_file()]
    assert files and not [path for path in files if b"shop" in path.read_bytes()]
