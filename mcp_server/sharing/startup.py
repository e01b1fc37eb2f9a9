"""What every kind of serving does first: private stdio, HTTP and the background process."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller
from mcp_server.stderr import call_line

logger = logging.getLogger(__name__)
# Children inherit the limit, and some close every descriptor up to it. macOS may refuse the first.
_OPEN_FILES = (65_536, 10_240)


def raise_open_files_limit() -> None:
    """The usual soft limit, 256 on macOS, is used up by 70 servers."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for most in _OPEN_FILES:
            wanted = most if hard == resource.RLIM_INFINITY else min(most, hard)
            with suppress(ValueError, OSError):
                if soft != resource.RLIM_INFINITY and soft < wanted:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """For importing the MCP SDK, whose objects live as long as the process. No later collection scans them either."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def log_warnings(gateway: Gateway) -> None:
    for warning in gateway.warnings:
        logger.warning("%s", warning)


def log_calls(gateway: Gateway) -> None:
    """At the level `debug`, log a line for each call."""
    if gateway.config.settings.log_level == "debug":
        gateway.on_call.append(lambda call: logger.debug("%s", call_line(call)))


def surface_line(gateway: Gateway, caller: Caller) -> str:
    """Clients strip the environment, and users cannot tell: say what is served, and where each setting came from."""
    config, surface = gateway.config, gateway.surface(caller)
    values = {config.surface_setting: surface.selection.label}
    for name in dict.fromkeys(("meta", "read_only", "user_id", "memory", "data_dir", *config.sources)):
        values.setdefault(name, getattr(config.settings, name))
    settings = ", ".join(f"{name}={value} ({config.source_of(name)})" for name, value in values.items())
    return f"serving {len(gateway.listing(surface))} tools, {len(surface.permitted)} reachable: {settings}"
