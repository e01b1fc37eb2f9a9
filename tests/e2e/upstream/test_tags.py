"""Tags of a real FastMCP server, through the installed command."""

import json
import sys
from pathlib import Path

import pytest
import tomlkit

from mcp_server.assembly import build_gateway
from mcp_server.config import load_config
from mcp_server.gateway.listing.instructions import server_instructions
from tests.support import wire
from tests.support.web import Served, refusal_of
from tests.support.wire import WireError
from tiers import Exposure

SCRIPT = Path(wire.__file__).with_name("tagged_server.py")
TOOLS = {
    "invoice": ["billing"],
    "refund": ["billing", "admin"],
    "customer": ["Customer Care"],
    "delete_user": ["admin"],
    "ping": [],
}


class Shop:
    def __init__(self, folder):
        self._tools, config = folder / "tools.json", folder / "ariel.toml"
        self.set_tools(TOOLS)
        entry = {"command": sys.executable, "args": [str(SCRIPT), str(self._tools)], "tiers": "tags"}
        entry["env"] = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
        config.write_text(tomlkit.dumps({"servers": {"shop": entry}, "tiers": {"mine": {"tools": ["shop_invoice"]}}}))
        self.settings = {"config": config, "data_dir": folder / "data", "memory": False}
        self.flags = ["--config", config, "--data-dir", folder / "data", "--no-memory"]

    def set_tools(self, tools):
        self._tools.write_text(json.dumps(tools))

    def serve(self, *flags):
        return wire.serve(*self.flags, *flags, env={"ARIEL_LISTING_WAIT": "60"})

    def calls(self):
        path = self._tools.with_suffix(".calls")
        return path.read_text().split() if path.exists() else []


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_tags_are_dispatchers_before_the_catalog_is_cached_and_after(shop):
    with shop.serve("--meta", "--expose", "billing,customer_care,-admin") as client:
        assert client("billing", action="invoice") == {"ran": "invoice"}  # before any listing
        assert client.names() == ["billing", "customer_care"]
        client.error("billing", action="refund")
    with shop.serve("--meta") as client:
        assert client.names() == ["shop", "admin", "billing", "customer_care"]
        assert list(client("shop", action="list")["tools"]) == ["shop_ping"]
        assert client("admin", action="list")["instructions"] == "Amounts are in cents. Call delete_user last."
    assert shop.calls() == ["invoice"]


def test_a_tool_that_has_gained_a_removed_tag_since_it_was_cached_does_not_run(shop):
    assert wire.run("catalog", *shop.flags).returncode == 0
    shop.set_tools(TOOLS | {"invoice": ["admin"]})
    with shop.serve("--expose", "all,-tag:admin") as client:
        assert "shop_invoice" in client.names()
        with pytest.raises(WireError):
            client("shop_invoice")
    assert shop.calls() == []


def test_a_server_gives_its_instructions_whatever_exposes_its_tool(shop):
    build_gateway(load_config(shop.settings)).probe_once()
    for expose in ("tool:shop_invoice", "tag:billing", "billing", "mine"):
        gateway = build_gateway(load_config(shop.settings | {"expose": expose}))
        surface = gateway.surface(gateway.local_caller)
        assert gateway.instructions(surface) == "shop: Amounts are in cents."
        assert server_instructions("mine", surface) == "Amounts are in cents."
    gateway = build_gateway(load_config(shop.settings | {"expose": "primitives"}))
    assert gateway.instructions(gateway.surface(gateway.local_caller)) == ""


def test_a_removal_of_a_misspelt_tag_serves_nothing_and_then_stops_the_start(shop):
    with shop.serve("--expose", "all,-tag:admn") as client:
        assert client.names() == []
        with pytest.raises(WireError, match="Unknown tool"):
            client("shop_delete_user")
    second = wire.run("serve", *shop.flags, "--expose", "all,-tag:admn")
    assert second.returncode == 2
    assert "No tool has the tag 'admn'. Did you mean 'admin'?" in " ".join(second.stderr.split())
    assert shop.calls() == []


def test_a_key_whose_removal_finds_nothing_is_refused_and_learns_no_name(shop, tmp_path):
    assert wire.run("catalog", *shop.flags).returncode == 0
    with Served(tmp_path, **shop.settings) as server:

        def client(selection):
            return server.client(server.key(surface=Exposure(selection)))

        assert client("billing,-tag:admin").names() == ["shop_invoice"]
        for removal in ("-tag:admn", "-admn", "-wiki", "-tool:delete_*"):
            refused = refusal_of(client(f"all,{removal}").call, "shop_delete_user", {})
            assert refused.status == 403
            assert f"'{removal}' finds nothing to remove. Ask the operator to edit the key." in refused.text
    assert shop.calls() == []


def test_a_tool_that_has_lost_a_removed_tag_waits_for_approval(shop):
    assert wire.run("catalog", *shop.flags).returncode == 0
    shop.set_tools(TOOLS | {"delete_user": []})
    with wire.serve(*shop.flags, "--expose", "all,-tag:admin", env={"ARIEL_PIN": "block"}) as client:
        client("shop_ping")
        with pytest.raises(WireError, match="not approved"):
            client("shop_delete_user")
    assert shop.calls() == ["ping"]
    assert "- tags" in wire.run("approve", "shop", *shop.flags[:4]).stdout


def test_a_wrapped_server_has_no_tiers_of_its_tags(shop):
    with wire.Wire([wire.ARIEL, "wrap", "shop", *map(str, shop.flags[:4]), "--meta", "split"]) as client:
        assert client.names() == ["shop"]
        assert client("shop", action="refund") == {"ran": "refund"}
