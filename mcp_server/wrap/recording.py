"""How a relay records its calls: the limits, and what the record must know of the server."""

import re
from collections.abc import Callable, Iterable

from mcp_server.audit_log.exchange import Setup
from mcp_server.audit_log.record import RecordLimits
from mcp_server.config.secrets import evident_secrets, longest_first, masked, may_be_ordinary, with_encodings
from mcp_server.ipc import checksum
from mcp_server.wrap.target import Target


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
    return Setup(secrets, str(target.environment.cwd), checksum(masked(line, secrets)))
