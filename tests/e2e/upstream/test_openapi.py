"""An `openapi` entry through the installed command, on the manual's own example."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import psutil
import pytest

from tests.support.http_api import HttpApi
from tests.support.web import eventually
from tests.support.wire import ARIEL, MODERN, Wire, WireError, run, serve

GUIDE = (Path(__file__).parents[3] / "docs" / "guides" / "openapi.md").read_text(encoding="utf-8")
EXAMPLE = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL)))  # the first block of each language
TOKEN = "tok-3f9a1c77e2"


@pytest.fixture
def api(tmp_path, monkeypatch):
    with HttpApi() as server:
        (tmp_path / "shop.yaml").write_text(EXAMPLE["yaml"])
        (tmp_path / "ariel.toml").write_text(EXAMPLE["toml"].replace("https://shop.example", server.url))
        monkeypatch.setenv("ARIEL_CONFIG", str(tmp_path / "ariel.toml"))
        monkeypatch.setenv("ARIEL_MEMORY", "0")
        monkeypatch.setenv("ARIEL_LISTING_WAIT", "60")
        monkeypatch.setenv("SHOP_TOKEN", TOKEN)
        yield server


def test_the_example_of_the_guide(api, tmp_path):
    for name in ("yaml.py", "mcp_server.py"):  # beside the config, where the child runs
        (tmp_path / name).write_text("raise SystemExit('shadowed')")
    for line in EXAMPLE["sh"].splitlines():
        done = run(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout) == {"ok": True}
    [sent] = api.received
    assert (sent.method, sent.target, sent.headers["Authorization"]) == ("GET", "/v1/orders/7", f"Bearer {TOKEN}")


def test_a_tags_dispatcher_reaches_the_api_and_the_secret_shows_nowhere(api, tmp_path):
    api.answer("/v1/orders/8", {"message": f"{TOKEN} has expired"}, 401)
    with (tmp_path / "ariel.toml").open("a") as config:
        config.write('tiers = "tags"\n')
    with serve("--meta", "--read-only", era=MODERN) as ariel:
        assert ariel.names() == ["orders"]
        assert ariel("orders", action="get_order", args={"id": "7"}) == {"ok": True}
        assert ariel.error("orders", action="cancel_order", args={"id": "7"})
        said = ariel.error("orders", action="get_order", args={"id": "8"})
        lines = [" ".join(child.cmdline()) for child in psutil.Process(ariel.process.pid).children()]
    assert "HTTP 401" in said and "has expired" in said
    assert [sent.method for sent in api.received] == ["GET", "GET"]
    files = [path.read_text(errors="replace") for path in (tmp_path / "share").rglob("*") if path.is_file()]
    assert files and TOKEN not in "".join([said, ariel.stderr, *lines, *files])


def test_a_changed_document_reaches_the_cached_catalog_and_a_running_gateway(api, tmp_path):
    document, config = tmp_path / "shop.yaml", tmp_path / "ariel.toml"
    with serve() as ariel:
        assert [tool["_meta"]["fastmcp"]["tags"] for tool in ariel.tools()] == [["orders"], ["orders"]]
        ariel("shop_get_order", id="7")
    document.write_text(EXAMPLE["yaml"].replace("get_order", "see_order") + "    trace: {}\n")
    with serve() as ariel:
        assert "shop_see_order" in ariel.names() and "shop_get_order" not in ariel.names()
        eventually(lambda: "Server 'shop': only operations" in ariel.stderr and "`trace` of /orders" in ariel.stderr)
        document.write_text(EXAMPLE["yaml"].replace("get_order", "read_order"))
        config.write_text(config.read_text())
        eventually(lambda: "shop_read_order" in ariel.names())


def test_a_broken_document_stops_only_its_own_server(api, fixtures, tmp_path):
    (tmp_path / "old.json").write_text('{"swagger": "2.0"}')
    front = fixtures.front({"old": {"openapi": "old.json", "url": api.url}, "other": fixtures.server()})
    assert front("other.pid")
    with pytest.raises(WireError, match=r"The OpenAPI document .*old\.json is Swagger 2"):
        front("old.anything")


def test_it_can_be_wrapped(api):
    with Wire([ARIEL, "wrap", "shop"]) as wrapped:
        assert wrapped("get_order", id="7") == {"ok": True}


def test_add_writes_the_entry_and_login_refuses_it(api, tmp_path):
    def entry():
        return tomllib.loads((tmp_path / "ariel.toml").read_text())["servers"]["new"]

    assert "needs --url" in run("add", "new", "--openapi", "shop.yaml", cwd=tmp_path).stderr
    assert "is no file" in run("add", "new", "--openapi", "none.yaml", "--url", api.url).stderr
    run("add", "new", "--openapi", "shop.yaml", "--url", api.url, cwd=tmp_path)
    assert entry() == {"openapi": str(tmp_path / "shop.yaml"), "url": api.url}
    assert "has no login" in run("login", "new").stderr
    run("add", "new", "--url", api.url, "--replace")
    assert entry() == {"url": api.url}
    assert api.received == []


def test_in_a_clients_file_it_is_not_taken_for_a_remote_server(api, tmp_path):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"pets": {"openapi": "shop.yaml", "url": api.url}}}))
    adopted = run("adopt", "cursor", "--file", file, "--meta", "--dry-run", env={"HOME": tmp_path, "COLUMNS": 300})
    assert "names an OpenAPI document" in adopted.stdout, adopted.stdout + adopted.stderr
    imported = run("import", file, env={"HOME": tmp_path})
    assert imported.returncode == 0, imported.stderr
    entry = tomllib.loads((tmp_path / "ariel.toml").read_text())["servers"]["pets"]
    assert entry == {"openapi": str(tmp_path / "shop.yaml"), "url": api.url}
    assert api.received == []


def test_a_secret_is_masked_in_the_form_in_which_it_was_sent(api, tmp_path):
    url = api.url.replace("//", "//ann:pass-7731@") + "?key=${SHOP_TOKEN}"
    (tmp_path / "ariel.toml").write_text(f'[servers.shop]\nopenapi = "shop.yaml"\nurl = "{url}"\n')
    with serve(env={"SHOP_TOKEN": "c2Vj/cmV0+7731=="}) as ariel:
        ariel("shop_get_order", id="7")
        [sent] = api.received
        quoted = f"{sent.target} {sent.headers['Authorization']} c2Vj\\/cmV0+7731=="
        api.answer("/orders/7", quoted.encode(), 401)
        said = ariel.error("shop_get_order", id="7")
    assert said == "HTTP 401 Unauthorized\n/orders/7?key=[masked] Basic [masked] [masked]"
