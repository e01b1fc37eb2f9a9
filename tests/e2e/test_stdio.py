"""The installed command over real stdio."""

import json
import signal

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from tests.support.wire import ARIEL, ERAS, LEGACY, WireError, run, serve, sharing_variables


@pytest.mark.anyio
@pytest.mark.parametrize(("meta", "mode"), [("0", "legacy"), ("1", "auto")])
async def test_docs_and_decisions_survive_a_restart(tmp_path, meta, mode):
    def client():
        env = {"ARIEL_EXPOSE": "agent", "ARIEL_META": meta, "ARIEL_DATA_DIR": str(tmp_path), "HOME": str(tmp_path)}
        return Client(StdioTransport(ARIEL, ["serve"], env=env | sharing_variables(), keep_alive=False), mode=mode)

    async def call(session, tool, tier=None, **arguments):
        routed = (tier, {"action": tool, "args": arguments}) if tier and meta == "1" else (tool, arguments)
        result = await session.call_tool(*routed)
        assert (len(result.content), result.structured_content) == (1, None)
        return json.loads(result.content[0].text)

    pages = {
        "dispatchers": "# Dispatchers\n\nEach tier becomes one tool.",
        "storage": "The store is one file. Dispatchers do not touch it.",
        "tools": "".join(f"## Tool {number}\n\n| a | b |\n| - | - |\n| `ü` | 你好 |\n\n" for number in range(500)),
    }
    async with client() as session:
        assert len(await session.list_tools()) == (12 if meta == "1" else 59)
        for title, content in pages.items():
            await call(session, "wiki_add", "wiki", title=title, content=content)
        await call(session, "memory_remember", "write", key="default-engine", value="The engine is a flat pickle")
        await call(session, "memory_remember", "write", key="layering", value="Imports go one way", importance=0.9)
        await call(session, "memory_remember", "write", key="default-engine", value="The engine is SQLite")
    async with client() as session:
        digest = (await call(session, "dream", query="default engine"))["summary"]
        assert ("The engine is SQLite" in digest, "pickle" in digest) == (True, False)
        assert "concept/dispatchers" in (await call(session, "dream", query="dispatchers", limit=3))["summary"]
        briefing = (await call(session, "wake_up"))["markdown"]
        assert briefing.index("Imports go one way") < briefing.index("The engine is SQLite")
        assert (await call(session, "wiki_read", "wiki", path="tools"))["content"] == pages["tools"]


@pytest.mark.parametrize("era", [*ERAS, "2024-11-05"])
def test_each_revision_lists_calls_and_refuses(era):
    with serve(era=era, env={"ARIEL_EXPOSE": "wikki", "ARIEL_USER_ID": "ann"}) as server:
        assert len(server.tools()) == 7
        server("think", text="Grüße 你好")
        assert "Grüße 你好" in server.call("dream", {"query": "你好"})["content"][0]["text"]
        assert "Signature: dream(" in server.error("dream")
        with pytest.raises(WireError) as caught:
            server.call("wiki_list", {})
    assert (caught.value.code, server.process.returncode, server.inbox) == (-32602, 0, [])
    warning, surface = server.stderr.splitlines()[:2]
    assert "Did you mean 'wiki'" in warning
    assert "user_id=ann (ARIEL_USER_ID)" in surface


@pytest.mark.parametrize("era", ERAS)
def test_loading_changes_the_list_only_where_there_is_a_session(era):
    with serve("--profile", "core", era=era) as server:
        assert "memory_call" in server("memory_load_family", family="wiki")["next"]
        assert server("memory_call", tool="wiki_list")["count"] == 0
        assert len(server.tools()) == (20 if era == LEGACY else 11)
        assert [message["method"] for message in server.inbox] == ["notifications/tools/list_changed"] * (era == LEGACY)


@pytest.mark.parametrize(
    ("flags", "env", "names"),
    [
        ([], {"ARIEL_META": "maybe"}, "ARIEL_META"),
        (["--expose", "all,-admn"], {}, "--expose"),
        (["--config", "nowhere.toml"], {}, "nowhere.toml"),
        (["--profile", "core", "--expose", "agent"], {}, "one choice"),
    ],
)
def test_bad_settings_exit_2_with_one_message(flags, env, names):
    result = run("serve", *flags, env=env)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert names in result.stderr


def test_a_dotenv_in_the_working_directory_is_not_read(tmp_path):
    (tmp_path / ".env").write_text("FASTMCP_LOG_LEVEL=nonsense\nARIEL_EXPOSE=all\n")
    with serve(cwd=tmp_path) as server:
        assert len(server.tools()) == 7


def test_sigterm_ends_it_while_stdin_is_open():
    with serve() as server:
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(timeout=20) == 0
