"""What `ariel doctor` says of sandboxes. Whether one can be enforced shows when its server is started."""

from collections.abc import Iterator

from mcp_server.config import Config
from mcp_server.config.environment import Environment
from mcp_server.reports.doctor.checks import Finding
from mcp_server.sandbox.rules import Rules, SandboxError
from mcp_server.upstream.entries import served_entries
from mcp_server.wrap.line import WrapLine
from mcp_server.wrap.sandbox_flags import ALLOWING, allows_project

_AREA = "sandbox"


def of_sandboxes(config: Config) -> Iterator[Finding]:
    for served in served_entries(config, frozenset())[0]:
        launch = served.shown_launch if served.entry.sandbox else None
        if launch and launch.sandbox_summary:
            yield Finding(_AREA, served.name, "ok", launch.sandbox_summary)


def of_wrap_line(line: WrapLine) -> Iterator[Finding]:
    """With its paths as they are written."""
    read, write, hosts = (line.options.get(name, []) for name in ALLOWING)
    if allows_project(line, Environment()):
        write = ["the client's folder", *write]
    if not (read or write or hosts):
        return
    try:
        summary = Rules().allowing(read, write, hosts).summary()
    except SandboxError as error:
        yield Finding(_AREA, line.name, "fault", f"It cannot start: {error}.", "Correct its --allow-host.")
        return
    if line.command:
        yield Finding(_AREA, line.name, "ok", summary)
    else:
        detail = f"Its client adds flags to the entry ({summary}). `ariel serve` and `doctor` start it without them."
        yield Finding(_AREA, line.name, "note", detail, "Put these rules in its entry's `sandbox`.")
