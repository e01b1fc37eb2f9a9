"""How a relay records its calls: the limits, and what the record must know of the server."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from mcp_server.audit_log.exchange import Setup
from mcp_server.audit_log.record import RecordLimits
from mcp_server.config.secrets import evident_secrets, longest_first, masked, may_be_ordinary, with_encodings
from mcp_server.ipc import checksum
from mcp_server.wrap.target import Target

if TYPE_CHECKING:
    from mcp_server.audit_log.launch_digest import LaunchDigest


def record_limits(target: Target, warn: Callable[[str], None]) -> RecordLimits:
    """A setting that cannot be used stops no server."""
    limits = RecordLimits()._asdict()
    for name in limits:
        written = target.settings.value(f"record_{name}")
        pattern, number = (r"\d{0,5}\.?\d{1,9}", float) if name == "days" else (r"\d{1,18}", int)
        if re.fullmatch(pattern, str(written)) and number(str(written)) > 0:
            limits[name] = number(str(written))
        elif written is not None and target.asks_to_record:
            warn(f"`record_{name}` is not a positive number, so {limits[name]:,} applies.")
    return RecordLimits(**limits)


def record_setup(target: Target, known_secrets: Iterable[str]) -> Setup:
    """`known_secrets` are those of the server's variables and command line."""
    defaults = [(name, str(value)) for name, value in target.options.get("defaults", {}).items()]
    in_defaults = [secret for secret in evident_secrets(defaults) if not may_be_ordinary(secret)]
    found = with_encodings([*known_secrets, *in_defaults])
    if target.launch:
        found.update(target.launch.unrecorded_secrets)
    secrets = longest_first(found)
    line = target.remote.url if target.remote else "\0".join(target.command)
    return Setup(secrets, str(target.environment.cwd), checksum(masked(line, secrets)), _launch_digest(target))


def _launch_digest(target: Target) -> "LaunchDigest":
    # A relay that does not record starts without these.
    from mcp_server.audit_log.launch_digest import SANDBOX, LaunchDigest
    from mcp_server.config.launch_parts import named_parts, process_parts

    if target.remote:
        parts = target.remote.parts
    else:
        own = target.launch.env if target.launch else {}
        parts = process_parts(target.command, target.cwd or "", target.variables, own)
    if target.sandbox:
        parts += ((SANDBOX, target.sandbox.identity),)
    parts += named_parts("the default", target.options.get("defaults", {}))
    return LaunchDigest(target.data_dir, (*parts, ("`scope_arg`", target.options.get("scope_arg") or "")))
