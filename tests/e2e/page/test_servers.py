"""The Servers screen, over real servers. Each change is checked by a command or by a client."""

import json
import signal

import psutil
import pytest
from playwright.sync_api import expect

from mcp_server.config import load_config
from mcp_server.reports.approval import review_seen
from mcp_server.reports.servers import servers_report, split_output
from mcp_server.reports.status import status_report
from mcp_server.sharing.control import address_of
from tests.support.auth_server import AuthServer
from tests.support.console import tool, with_servers
from tests.support.page import HOSTILE, HOSTILE_SHOWN, check_accessible
from tests.support.remote_server import RemoteServer
from tests.support.replay_server import replay_config
from tests.support.upstreams import is_running
from tests.support.web import eventually
from tests.support.wire import ARIEL, Wire, run
from tests.support.wrapping import command_of

SECRET = "plain-words-that-are-secret"


def open_servers(page, ui):
    page.goto(ui.link)
    page.wait_for_url(ui.url("/servers"))


def row(page, name):
    return page.locator(f"#server-{name}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_running_and_broken_servers_show_and_restart(fronts, start_ui, page):
    shared, wrapped = fronts.server(), fronts.server()
    failing = {"command": "sh", "args": ["-c", 'echo "bad key $API_TOKEN" >&2; exit 3'], "env": {"API_TOKEN": SECRET}}
    fronts.configure({"fx": shared, "failing": failing, "invalid": {"args": []}})
    ui = start_ui(*fronts.place)
    client, alone = fronts.join(), fronts.join("--no-shared", cwd=fronts.folder)
    alone("fx_echo", text="a")
    client("fx_echo", text="a")
    fault = fronts.folder / "fault"
    command = ["sh", "-c", 'test ! -e "$0" && exec "$@"', fault, *command_of(wrapped)]
    relay = fronts.enter_context(Wire([ARIEL, "wrap", "own", "--data-dir", fronts.data, "--", *command]))
    relay.tools()
    relay("echo", text="a")
    open_servers(page, ui)

    for name, clients in (("fx", 2), ("own", 1)):
        cells = row(page, name).get_by_role("cell")
        expect(cells.nth(0)).to_contain_text("Running")
        expect(cells.nth(1).get_by_text("wire")).to_have_count(clients)
        assert int(cells.nth(2).inner_text().removesuffix(" MiB")) > 3
        expect(cells.nth(3)).to_have_text(str(clients))
    row(page, "failing").get_by_role("link", name="Broken").click()
    expect(page.locator(":target pre")).to_have_text("bad key [masked]")
    expect(row(page, "invalid")).to_contain_text("Broken")
    expect(row(page, "invalid").get_by_role("button")).to_have_count(0)
    assert SECRET not in page.content()
    check_accessible(page)

    def pids():
        status = fronts.status()
        return {each["server"]: each["pid"] for each in status["servers"] + status["wrapped"]}

    for name in ("fx", "own"):
        before = pids()[name]
        press(page, f"Restart {name}")
        expect(page.get_by_role("status")).to_contain_text(f"{name} was restarted")
        expect(page.get_by_role("status")).to_contain_text(f"{name} was restarted as process {pids()[name]}.")
        expect(page.locator("#outcome")).to_be_focused()
        assert pids()[name] != before and not is_running(before)
    assert client("fx_echo", text="b") == relay("echo", text="b") == {"text": "b"}
    press(page, "Restart failing")
    expect(page.locator("#outcome")).to_contain_text("'failing' did not come back")
    page.reload()
    expect(page.locator("#outcome")).to_have_count(0)

    fronts.config.write_text("[servers")
    page.reload()
    expect(page.locator(".notice.bad").first).to_contain_text("ariel.toml")
    expect(row(page, "own")).to_contain_text("Running")

    fronts.configure({})
    fault.touch()
    press(page, "Restart own")
    expect(page.locator("#outcome")).to_contain_text("stderr is in the client's log. The client has lost this server")
    assert relay.process.wait(60) == 1
    expect(page.locator("#attention")).to_contain_text("own exited with status 1. Its stderr is in the client's log.")
    press(page, "Dismiss the failure of own")
    expect(row(page, "own")).to_contain_text("Idle")
    row(page, "own").get_by_role("link", name="own").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Calls")
    assert page.url.endswith("server=own")


def test_with_no_background_process_looking_starts_nothing_and_a_check_tells(fronts, start_ui, page):
    open_servers(page, start_ui(*fronts.place))
    expect(page.locator(".empty")).to_contain_text("ariel adopt")

    server = fronts.server()
    fronts.configure({"fx": server, "gone": {"command": "no-such-program"}, "unset": {"command": "${NOT_SET}"}})
    expect(row(page, "fx")).to_contain_text("Idle")
    expect(page.locator("#attention")).to_contain_text("NOT_SET")
    expect(row(page, "unset").get_by_role("button")).to_have_count(0)
    assert not server.journal.exists() and fronts.status()["pid"] is None

    press(page, "Check fx")
    expect(page.get_by_role("status")).to_contain_text("fx started in")
    assert server.events("tools/list")
    press(page, "Check gone")
    expect(row(page, "gone")).to_contain_text("Broken")
    expect(page.locator("#attention")).to_contain_text("'no-such-program' was not found")
    fronts.configure({"gone": server, "off": server.entry | {"enabled": False}})
    run("wrap", "lost", "--data-dir", fronts.data, "--", "no-such-server")
    expect(row(page, "gone")).to_contain_text("Idle")
    expect(row(page, "off")).to_contain_text("Disabled")
    expect(page.locator("#attention")).to_contain_text("lost cannot start")
    expect(page.locator("#attention")).to_contain_text("Last run by a client at 20")
    press(page, "Dismiss the failure of lost")
    expect(page.get_by_role("status")).to_contain_text("Dismissed")
    expect(row(page, "lost")).to_have_count(0)


def test_a_failed_check_goes_once_the_server_has_run_and_its_outcome_is_for_one_tab(fronts, start_ui, page, cli):
    ready = fronts.folder / "ready"
    arguments = ["-c", 'test -e "$0" && exec "$@"', str(ready), *command_of(fronts.server())]
    fronts.configure({"fx": {"command": "sh", "args": arguments}})
    ui = start_ui(*fronts.place)
    open_servers(page, ui)
    posted = page.request.post(
        ui.url("/servers/check"), form={"name": "fx"}, headers={"Origin": ui.origin}, max_redirects=0
    )
    page.reload()
    expect(page.locator("#attention")).to_contain_text("Checked at")
    expect(page.locator("#outcome")).to_have_count(0)
    page.goto(ui.origin + posted.headers["location"])
    expect(page.locator("#outcome")).to_have_text("fx failed its check.")
    assert page.url == ui.url("/servers")

    page.goto("about:blank")
    ready.touch()
    assert run("call", "fx_echo", "text=a", *fronts.place).returncode == 0
    page.goto(ui.url("/servers"))
    expect(row(page, "fx")).to_contain_text("Idle")


def test_ctrl_c_waits_for_neither_a_check_nor_a_restart(fronts, start_ui, page):
    wrapped = fronts.server()
    fronts.configure({"mute": {"command": "sleep", "args": ["600"], "startup_timeout": 600}})
    relay = fronts.enter_context(Wire([ARIEL, "wrap", "own", "--data-dir", fronts.data, "--", *command_of(wrapped)]))
    relay.begin("tools/call", {"name": "hang", "arguments": {}})
    eventually(lambda: wrapped.calls("hang"))
    ui = start_ui(*fronts.place)
    open_servers(page, ui)
    page.expected += ["503", "net::ERR_"]
    post = "([action, name]) => void fetch(action, {method: 'POST', body: new URLSearchParams({name})})"
    page.evaluate(post, [ui.url("/servers/restart"), "own"])
    page.evaluate(post, [ui.url("/servers/check"), "mute"])
    children = psutil.Process(ui.process.pid).children
    [server] = eventually(lambda: [child for child in children(recursive=True) if child.name() == "sleep"])
    before = ui.log

    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait(60) == 0 and ui.log == before and not is_running(server.pid)
    relay.process.terminate()


def test_an_http_body_is_told_from_the_advice_around_it():
    message = "Server 'a' answered HTTP 401 Unauthorized: No: bad. Key. Check the credentials in its `headers`."
    own = "Server 'a' answered HTTP 401 Unauthorized. Check the credentials in its `headers`. Its answer:"
    assert split_output(message) == (own, "No: bad. Key")


@pytest.mark.parametrize("wrapped", [False, True], ids=["configured", "wrapped"])
def test_only_the_difference_that_was_shown_is_approved(wrapped, tmp_path, start_ui, page, cli):
    def serve(description):
        """A client meets the server as it is now."""
        catalog = {"shop": [tool("buy", description)]}
        config = with_servers(tmp_path, catalog)
        if not wrapped:
            cli("doctor", "--config", config)
            return ["--config", config]
        entry = replay_config(tmp_path / "catalogs.json")["mcpServers"]["shop"]
        with Wire([ARIEL, "wrap", "shop", "--", entry["command"], *entry["args"]]) as client:
            client.tools()
        return []

    serve("Buys one.")
    place = serve(f"Buys two. {HOSTILE}\U000e0041")
    open_servers(page, start_ui(*place))
    page.get_by_role("link", name="Review shop").click()
    expect(page.locator("del")).to_contain_text("description: Buys one.")
    expect(page.locator("ins")).to_contain_text(rf"description: Buys two. {HOSTILE_SHOWN}\U000e0041")
    if wrapped:
        check_accessible(page)

    serve("Buys everything.")
    press(page, "Approve 1 definition")
    expect(page.get_by_role("status")).to_contain_text("Nothing was approved")
    expect(page.locator("ins")).to_contain_text("Buys everything.")
    assert "- description: Buys one." in cli("approve", "shop", *place).out

    press(page, "Approve 1 definition")
    expect(page.get_by_role("status")).to_have_text("Approved 1 definition of 'shop'.")
    expect(page.locator("#attention")).to_have_count(0)
    assert "are as approved" in cli("approve", "shop", *place).out


def test_an_approval_shows_before_a_running_gateway_has_noticed_it(fronts, cli):
    for description in ("Buys one.", "Buys two."):
        fronts.configure({"shop": fronts.server(tools=[tool("buy", description)])})
        cli("doctor", *fronts.place)
    fronts.join().tools()
    flags = {"config": str(fronts.config), "data_dir": str(fronts.data)}
    status, config = status_report(address_of(flags)), load_config(flags)
    assert status.servers[0].changed and servers_report(status, config, {})[0].changed
    for review in review_seen(config, "shop"):
        review.approve()
    assert not servers_report(status, config, {})[0].changed


def test_a_sign_in_from_the_page_serves_a_gateway(fronts, start_ui, page, cli):
    provider, remote = fronts.enter_context(AuthServer()), fronts.enter_context(RemoteServer())
    provider.guard(remote)
    fronts.configure({"fx": {"url": remote.url, "share": "owner"}})
    place = [*fronts.place, "--user-id", "ann"]
    open_servers(page, start_ui(*place))
    press(page, "Check fx")
    expect(row(page, "fx")).to_contain_text("Needs sign-in")

    def sign_in_as(account):
        page.context.set_extra_http_headers({"account": account})
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Continue to 127.0.0.1").click()
        return opened.value

    press(page, "Sign in to fx")
    check_accessible(page)
    tab = sign_in_as("nobody")
    expect(page.get_by_role("heading", level=2)).to_have_text("The sign-in failed")
    tab.close()
    press(page, "Sign in")
    sign_in_as("alice")
    page.get_by_role("link", name="Back to the servers").click()
    expect(row(page, "fx")).to_contain_text("signed in")
    assert not [token for token in provider.issued if token in page.content()]
    assert json.loads(cli.json("call", "fx_headers", *place)["content"][0]["text"])["account"] == "alice"


def test_a_missing_secret_is_named_and_a_check_runs_an_entrys_command(fronts, start_ui, page):
    ran = fronts.folder / "ran"
    asking = {"command": "false", "env": {"A": f"${{command:sh -c 'echo >> {ran}; echo a'}}"}}
    fronts.configure({"asking": asking, "lacking": {"command": "true", "env": {"A": "${secret:shop}"}}})
    assert run("secret", "set", "other", *fronts.place, stdin=None, input="value").returncode == 0
    assert run("wrap", "fx", *fronts.place, "--secret", "A=mall", "--", "true").returncode == 2
    assert "Secrets: 1 in a private file" in run("status", *fronts.place).stdout
    open_servers(page, start_ui(*fronts.place))
    expect(page.locator("#secrets")).to_contain_text("1 in a private file, not encrypted")
    expect(page.locator("#problem-1-lacking")).to_contain_text("ariel secret set shop")
    expect(page.locator("#problem-1-fx")).to_contain_text("ariel secret set mall")
    assert not ran.exists()
    row(page, "asking").get_by_role("button", name="Check").click()
    expect(row(page, "asking")).to_contain_text("Broken")
    assert ran.read_text() == "\n"


def test_a_sandbox_shows_its_rules(fronts, start_ui, page):
    boxed = {"command": "true", "sandbox": {"read": ["/srv/<b>docs"], "hosts": ["example.com"]}}
    fronts.configure({"boxed": boxed, "free": {"command": "true"}})
    open_servers(page, start_ui(*fronts.place))
    expect(row(page, "boxed")).to_contain_text("Sandbox: reads /srv/<b>docs; reaches example.com")
    expect(row(page, "free")).not_to_contain_text("andbox")
