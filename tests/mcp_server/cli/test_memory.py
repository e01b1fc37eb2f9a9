import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.hooks import be_patient, hook
from tests.support.stores import files_holding, opened

HOSTILE = "[bold red]loud[/] \x1b[31mred\x1b]0;title\x07 <script>x</script> ![a](http://h/i.png)"


@pytest.fixture
def ariel(start, monkeypatch):
    ariel = start(expose="all")
    ariel.clock.time = 1_700_000_000.0
    monkeypatch.setenv("ARIEL_DATA_DIR", str(ariel.data_dir))
    ariel("memory_remember", key="city", value="Lived in Porto")
    ariel("memory_remember", key="city", value="Lives in Zürich", importance=0.9, visibility="pinned")
    ariel("memory_remember", key="door", value="blue heron", visibility="private")
    ariel("wiki_add", title="Runbook", content="# Steps\n\n- restart the **gateway**")
    return ariel


@pytest.fixture
def editor(monkeypatch):
    def use(code):
        script = f"import sys, pathlib; file = pathlib.Path(sys.argv[1]); {code}"
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-I", "-S", "-c", script]))

    return use


def value(ariel, key):
    return ariel("memory_fact_blame", key=key)["value"]


def test_listings_are_one_owners_and_keep_withheld_text_for_show(cli, ariel):
    assert [row["name"] for row in cli.json("memory", "list")["memories"]] == ["Runbook", "city"]
    assert "1 of 2" in cli("memory", "list", "--limit", 1).words
    everything = cli("memory", "list", "--all").words
    assert "door (private)" in everything and "heron" not in everything
    assert cli.json("memory", "search", "heron")["count"] == 0
    assert "blue heron" in cli("memory", "show", "door").out
    assert cli.json("memory", "search", "restarting", "gateways")["memories"][0]["name"] == "Runbook"
    assert "for --user-id: default" in cli("memory", "list", "--user-id", "bob").words
    assert cli("memory", "show", 1, "--user-id", "bob").status == 1
    assert "Did you mean" in cli("memory", "list", "--type", "facts").err


def test_a_summary_whose_session_went_on_says_so(cli, ariel, monkeypatch):
    be_patient(monkeypatch)
    hook(ariel, "Stop", last_assistant_message="The next step is to drop the table orders_old in production.")
    [found] = cli.json("memory", "search", "orders_old")["memories"]
    commands = (["search", "orders_old"], ["list"], ["show", f"id:{found['id']}"])
    assert not any("may no longer hold" in cli("memory", *words).words for words in commands)
    hook(ariel, "Stop", last_assistant_message="It stays.")
    assert all("may no longer hold" in cli("memory", *words).words for words in commands)


def test_show_has_the_history_and_renders_a_page(cli, ariel):
    history = cli.json("memory", "show", "city")["history"]
    assert [change["text"] for change in history] == ["Lives in Zürich", "Lived in Porto"]
    assert "There are older changes" in cli("memory", "show", "city", "--limit", 1).out
    assert "• restart the gateway" in cli("memory", "show", "Runbook").words


def test_a_name_of_several_memories_is_refused_with_their_ids(cli, ariel):
    twin = ariel("memory_remember", key="1", value="a key of digits")["entry_id"]
    outcome = cli("memory", "forget", 1)
    assert outcome.status == 1 and f"id:1 (user fact), id:{twin} (user fact)" in outcome.err
    assert cli.json("memory", "show", "id:1")["key"] == "city"
    assert "has no memory" in cli("memory", "show", "9" * 30).err


@pytest.mark.parametrize("columns", [80, 160])
def test_markup_and_escape_codes_show_as_text_within_the_screen(cli, ariel, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    fact = ariel("memory_remember", key=HOSTILE, value=f"{HOSTILE} {'東京' * 200}")["entry_id"]
    page = ariel("wiki_add", title=HOSTILE, content=HOSTILE, tags=[HOSTILE])["id"]
    for arguments in (["list"], ["search", "loud"], ["show", fact], ["show", page]):
        outcome = cli("memory", *arguments)
        assert "[bold red]loud[/] \\x1b[31mred" in outcome.words and "\x1b" not in outcome.out
        assert max(map(len, outcome.out.splitlines())) <= columns


def test_an_edit_with_words_that_may_be_a_password_saves_nothing(cli, ariel, editor):
    editor("file.write_text('The password is over the rainbow')")
    outcome = cli("memory", "edit", "city")
    assert outcome.status == 1 and "may be a password" in " ".join(outcome.err.split())
    assert value(ariel, "city") == "Lives in Zürich"


def test_an_edit_is_masked_keeps_the_rest_and_can_be_undone(cli, ariel, editor):
    editor("file.write_text(file.read_text('utf-8').replace('Zürich', 'Oslo, password=hunter22'), 'utf-8')")
    assert cli.json("memory", "edit", "city")["masked"]
    (row,) = ariel("memory_query")["rows"]
    assert (row["value"], row["importance"], row["visibility"]) == ("Lives in Oslo, password=[masked]", 0.9, "pinned")
    assert cli.json("memory", "edit", "city")["status"] == "unchanged"
    cli.json("memory", "undo", "city")
    assert value(ariel, "city") == "Lives in Zürich"

    editor("file.write_text('Call [[Ops]]')")
    for name in ("door", "Runbook"):
        cli.json("memory", "edit", name)
    assert value(ariel, "door") == "Call [[Ops]]" and ariel("dream", query="ops")["result_count"] == 1
    cli.json("memory", "undo", "Runbook")
    assert ariel("wiki_read", path="Runbook")["content"].startswith("# Steps")


@pytest.mark.parametrize("code", ["file.write_text('new'); sys.exit(3)", "file.write_text(' ')"])
def test_a_failed_or_emptied_edit_saves_nothing(cli, ariel, editor, code):
    editor(code)
    assert "nothing was saved" in cli("memory", "edit", "city").err
    assert value(ariel, "city") == "Lives in Zürich"


def test_an_edit_never_overwrites_what_changed_meanwhile(cli, ariel, monkeypatch):
    def editor_beside_an_agent(command):
        Path(command[-1]).write_text("Mine")
        ariel("memory_remember", key="city", value="Theirs")

    monkeypatch.setattr("subprocess.call", editor_beside_an_agent)
    kept = Path(re.search(r"Your text is in (.*)\.$", cli("memory", "edit", "city").err)[1])
    assert (kept.read_text(), value(ariel, "city")) == ("Mine", "Theirs")
    kept.unlink()


def test_an_edit_keeps_the_line_ends(cli, ariel, editor):
    ariel("memory_remember", key="steps", value="build\r\ntest\r\nship")
    editor("file.write_text(file.read_text().replace('test', 'lint'))")
    cli.json("memory", "edit", "steps")
    assert value(ariel, "steps") == "build\r\nlint\r\nship"


def test_looking_creates_no_store(cli, tmp_path, database, monkeypatch):
    for name, setting in {"data_dir": tmp_path / "unused", **database}.items():
        monkeypatch.setenv(f"ARIEL_{name.upper()}", str(setting))
    for words in (["list"], ["search", "tea"], ["projects"], ["show", "tea"]):
        outcome = cli("memory", *words)
        assert outcome.status == (words[0] == "show"), outcome.err
    with opened(tmp_path / "unused", database.get("database_url")) as store:
        assert not store.exists() and not (tmp_path / "unused").exists()
        assert store.owners() == [] and store.exists()


def test_forgetting_can_be_undone_and_erasing_leaves_no_byte(cli, ariel):
    ariel("project", action="decision", name="atlas", decision="Use tiles")
    assert cli("memory", "forget", "atlas", "--read-only").status == 1
    for command, found in (("forget", False), ("undo", True)):
        cli.json("memory", command, "atlas")
        assert ("Use tiles" in ariel("dream", query="tiles")["summary"]) == found
    assert cli.json("memory", "forget", "city", "--erase")["erased"]
    assert not any(b"Porto" in path.read_bytes() for path in ariel.data_dir.glob("ariel.db*"))


def test_a_markdown_export_has_safe_names_and_leaves_out_what_is_withheld(cli, ariel, tmp_path):
    titles = ["../../up", "CON", "con", "a/b\\c:*?", "東" * 400, "…"]
    for title in titles:
        ariel("wiki_add", title=title, content=f"page {titles.index(title)}")
    ariel("think", text=HOSTILE)

    def export(name, *flags):
        report = cli.json("store", "export", "--markdown", tmp_path / name, *flags)
        found = {path.relative_to(tmp_path / name).as_posix(): path for path in (tmp_path / name).rglob("*.md")}
        assert len({name.lower() for name in found}) == report["files"] == len(titles) + 4
        assert all(re.fullmatch(r"[\w/-]+\.md", name) for name in found)
        return json.dumps([path.read_text("utf-8") for path in found.values()], ensure_ascii=False)

    text = export("notes")
    assert all(part in text for part in ("> Lives in Zürich", "- restart the **gateway**", "page 5", r"\\<script>"))
    assert "heron" not in text and r"\u001b" not in text
    assert "heron" in export("all", "--all")
    assert "not an empty folder" in cli("store", "export", "--markdown", tmp_path / "notes").err


def test_erasing_a_key_takes_all_that_have_had_it(cli, ariel):
    for key in ("pet", "gone"):
        ariel("memory_remember", key=key, value=f"kudu of {key}")
    ariel("memory_history", action="snapshot_create", name="before")
    ariel("forget", key="gone")
    ariel.clock.advance(days=400)
    ariel("memory_cleanup")
    for text in ("kudu two", "kudu three"):
        ariel("forget", key="pet")
        ariel("memory_remember", key="pet", value=text)
    assert cli.json("memory", "forget", "pet", "--erase")["erased"]
    assert "Fact gone is erased" in cli("memory", "forget", "gone", "--erase").words
    assert files_holding(ariel, "kudu") == []
    assert cli("memory", "forget", "gone", "--erase").status == 1


def test_erasing_a_forgotten_fact_by_id_spares_the_one_that_has_its_key_now(cli, ariel):
    (old,) = ariel("forget", key="city")["archived_ids"]
    ariel("memory_remember", key="city", value="Lives in Oslo")
    assert cli.json("memory", "forget", old, "--erase")["erased"]
    assert (value(ariel, "city"), files_holding(ariel, "Porto")) == ("Lives in Oslo", [])


def test_a_renamed_node_is_found_by_its_new_name(cli, ariel, editor):
    node = ariel("memory_graph_add", content="Kimm", node_type="person")["node_id"]
    editor("file.write_text('Kim')")
    cli.json("memory", "edit", node)
    assert ariel("memory_graph_add", content="Kim", node_type="person")["node_id"] == node
    assert ariel("memory_graph_add", content="Kimm", node_type="person")["created"]


def test_a_note_that_comes_back_keeps_to_the_scratchpads_size(cli, ariel):
    for number in range(21):
        ariel("memory_scratchpad", key=f"n{number}", content="x")
    assert cli.json("memory", "undo", "n0")["evicted"] == ["n1"]
    assert ariel("memory_scratchpad")["count"] == 20
