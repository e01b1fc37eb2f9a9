"""From --sandbox and the --allow flags to a server's rules."""

import os
from contextlib import suppress
from pathlib import Path

from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.config.own_places import hiding_own_places
from mcp_server.errors import ConfigError
from mcp_server.messages import Json
from mcp_server.sandbox.rules import Rules, SandboxError, checked_project
from mcp_server.wrap.line import WrapLine

ALLOWING = ("allow_read", "allow_write", "allow_host")


def rules_of_line(
    line: WrapLine, of_entry: Rules | None, settings: LightSettings, *, may_add_project: bool
) -> Rules | None:
    """The flags add to the rules of an entry of ariel.toml. Raises ConfigError."""
    if line.options.get("sandbox") is False:
        if of_entry:
            raise ConfigError(f"--sandbox=off cannot lift the sandbox of '{line.name}'. Remove it from the entry.")
        return None
    environment = settings.environment
    read, write, hosts = (line.options.get(name, ()) for name in ALLOWING)
    try:
        rules = of_entry or Rules()
        if may_add_project and allows_project(line, environment):
            rules = rules.allowing((), [checked_project(environment.cwd, environment.home)], ())
        rules = rules.allowing(map(environment.absolute, read), map(environment.absolute, write), hosts)
    except SandboxError as error:
        raise ConfigError(f"Server '{line.name}' cannot be used: {error}.") from None
    return hiding_own_places(rules, settings)


def allows_project(line: WrapLine, environment: Environment) -> bool:
    """--sandbox does, unless another flag says what of the project the server gets."""
    paths = map(environment.absolute, (*line.options.get("allow_read", ()), *line.options.get("allow_write", ())))
    parts = (path for path in paths if path.name != ".git")
    within = (Path(os.path.realpath(path)).is_relative_to(os.path.realpath(environment.cwd)) for path in parts)
    return bool(line.options.get("sandbox")) and not any(within)


def sandbox_keys(line: WrapLine, cwd: str | None) -> Json:
    """The keys of an entry that is confined as this line is, when a client runs it in `cwd`."""
    read, write, hosts = (line.options.get(name, []) for name in ALLOWING)
    if not (read or write or hosts or line.options.get("sandbox")):
        return {}
    environment = Environment(cwd=Path(cwd or Path.cwd()))
    if allows_project(line, environment):
        with suppress(SandboxError):  # from the home folder, it is tried with no project
            write = [str(checked_project(environment.cwd, environment.home)), *write]

    def placed(paths: list[str]) -> list[str]:
        return [path if path.startswith(("~", "$")) else str(Path(cwd or Path.cwd(), path)) for path in paths]

    return {"sandbox": {"read": placed(read), "write": placed(write), "hosts": hosts}}
