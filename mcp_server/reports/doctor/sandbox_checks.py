"""What `ariel doctor` says of sandboxes. Whether one can be enforced shows when its server is started."""

from collections.abc import Iterator

from mcp_server.config import Config
from mcp_server.config.entry import Entry
from mcp_server.config.light import LightSettings
from mcp_server.config.own_places import hiding_own_places
from mcp_server.messages import Json
from mcp_server.reports.doctor.checks import Finding
from mcp_server.sandbox.rules import Rules
from mcp_server.upstream.entries import launch_for, served_entries
from mcp_server.wrap.line import WrapLine
from mcp_server.wrap.sandbox_flags import ALLOWING, sandbox_keys

_AREA = "sandbox"


def of_sandboxes(config: Config) -> Iterator[Finding]:
    for served in served_entries(config, frozenset())[0]:
        launch = served.usable_launch(None) if served.entry.sandbox else None
        if launch and launch.sandbox_summary:
            yield Finding(_AREA, served.name, "ok", launch.sandbox_summary)


def rules_of_wrapped(line: WrapLine, entry: Json, config: Config) -> Rules | None:
    """For a trial of a client's entry. Raises EntryError."""
    keys = sandbox_keys(line, entry.get("cwd"))
    if not keys:
        return None
    places: Json = {name: line.options[name] for name in ("config", "data_dir") if name in line.options}
    rules = launch_for(line.name, Entry(command=line.name, **keys), config).sandbox
    return rules and hiding_own_places(rules, LightSettings(places, config.environment, ()))


def of_wrap_line(line: WrapLine) -> Iterator[Finding]:
    """With its paths as they are written."""
    listed = [tuple(line.options.get(name, ())) for name in ALLOWING]
    if any(listed):
        yield Finding(_AREA, line.name, "ok", Rules(read=listed[0], write=listed[1], hosts=listed[2]).summary())
    elif line.options.get("sandbox"):
        yield Finding(_AREA, line.name, "ok", Rules(write=("the client's folder",)).summary())
