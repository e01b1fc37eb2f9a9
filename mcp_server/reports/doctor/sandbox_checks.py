"""What `ariel doctor` says of sandboxes. Whether one can be enforced shows when its server is started."""

from collections.abc import Iterator

from mcp_server.config import Config
from mcp_server.reports.doctor.checks import Finding
from mcp_server.sandbox.rules import Rules
from mcp_server.upstream.entries import served_entries
from mcp_server.wrap.line import WrapLine
from mcp_server.wrap.sandbox_flags import ALLOWING

_AREA = "sandbox"


def of_sandboxes(config: Config) -> Iterator[Finding]:
    for served in served_entries(config, frozenset())[0]:
        launch = served.shown_launch if served.entry.sandbox else None
        if launch and launch.sandbox_summary:
            yield Finding(_AREA, served.name, "ok", launch.sandbox_summary)


def of_wrap_line(line: WrapLine) -> Iterator[Finding]:
    """With its paths as they are written."""
    listed = [tuple(line.options.get(name, ())) for name in ALLOWING]
    if any(listed):
        yield Finding(_AREA, line.name, "ok", Rules(read=listed[0], write=listed[1], hosts=listed[2]).summary())
    elif line.options.get("sandbox"):
        yield Finding(_AREA, line.name, "ok", Rules(write=("the client's folder",)).summary())
