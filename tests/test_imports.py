"""The released import paths stay, no files import each other in a circle, and importing does nothing."""

import graphlib
import subprocess
import sys
from operator import attrgetter
from pkgutil import resolve_name

import grimp
import pytest

from slots.catalog import declared_tools
from slots.declare import Declared
from slots.options import Options

PACKAGES = ("tiers", "slots", "mcp_server")
SLOTS = ("core", "recall", "context", "episodes", "sessions", "graph", "wiki", "insight", "write", "review", "admin")
RELEASED = {
    "tiers": "ALL PRIMITIVES Binding Card Catalog Dispatcher Effect Exposure ExposureError Item Loaded Meta Placement "
    "Resolution Rule Selection Surface Tier Verdict Viewer check_presets nearest parse resolve",
    "tiers.cards": "Card",
    "tiers.catalog": "Catalog READ_SUFFIX",
    "tiers.errors": "nearest",
    "tiers.grammar": "parse tools_of tiers_of",
    "tiers.resolver": "resolve EVERYONE_ELSE",
    "tiers.surface": "Surface",
    "slots.declare": "tool Declared READ WRITE DESTRUCTIVE OWNER_ARG PREFIX",
    "slots.call": "Context Context.run Context.space Reach Services",
    "slots.catalog": "SLOTS TIERS PRESETS declared_tools",
    "slots.parameters": "Layer Text Positive Result schema_of model_of validated",
    "slots.errors": "ToolError ArgumentError LimitError StoreError",
    "slots.store.model": "Record Type Order",
    "mcp_server.settings": "Settings",
    "mcp_server.config": "Config load_config",
    "mcp_server.assembly": "build_gateway",
    "mcp_server.gateway": "Gateway.running Gateway.list_tools Gateway.call",
    "mcp_server.server": "Server",
    "mcp_server.cli": "main",
    "mcp_server.api": "build_server TierTransform ConfigError",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_import_path_still_works(module):
    assert attrgetter(*RELEASED[module].split())(resolve_name(module)) is not None


@pytest.mark.parametrize("slot", SLOTS)
def test_a_slot_module_holds_its_tools(slot, tmp_path):
    held = [value for value in vars(resolve_name(f"slots.{slot}")).values() if isinstance(value, Declared)]
    declared = [tool for tool in declared_tools() if tool.card(Options(tmp_path)).slot == slot]
    assert declared and held == declared


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-m", "mcp_server", "--help"]
    assert "serve" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("tiers.resolver") < order.index("mcp_server.gateway.core")


def test_importing_every_module_changes_nothing(tmp_path):
    """`mcp_server.api` leaves fastmcp's settings to the program that imports it, so fastmcp reads `.env` there."""
    script = f"""
import grimp, importlib, os, threading
modules = sorted(grimp.build_graph(*{PACKAGES}, cache_dir=None).modules)
before = dict(os.environ)
for name in modules:
    if not name.endswith("__main__") and not name.startswith("mcp_server.api"):
        importlib.import_module(name)
os.remove(".env")
importlib.import_module("mcp_server.api")
print(sorted(dict(os.environ).items() ^ before.items()), threading.active_count())
"""
    (folder := tmp_path / "work").mkdir()
    (folder / ".env").write_text("FASTMCP_LOG_LEVEL=nonsense")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=folder)
    assert (done.stdout, done.stderr) == ("[] 1\n", "")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["work"]
