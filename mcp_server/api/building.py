"""`build_server`: a gateway as a FastMCP server."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.auth import AuthProvider

from mcp_server import __version__
from mcp_server.api.arguments import ArgumentSource, Presets, Tiers, as_in_a_file, groups_of
from mcp_server.api.gateway_middleware import GatewayMiddleware
from mcp_server.api.gateways import Gateways
from mcp_server.api.own_spans import leave_spans_to_gateway
from mcp_server.api.provider import GatewayProvider
from mcp_server.api.server_objects import FastMCPObject
from mcp_server.assembly import build_gateway
from mcp_server.config import Config
from mcp_server.config.environment import Environment
from mcp_server.config.load import config_from
from mcp_server.config.sources import SettingsSource, VariableSource
from mcp_server.errors import ConfigError, Notice
from mcp_server.server.sdk_adapter import hold_while_connected
from mcp_server.settings import Settings
from tiers import nearest

Servers = Mapping[str, "FastMCP[Any] | Mapping[str, Any]"]
_OF_THE_COMMAND = (
    *("transport", "host", "port", "public_url", "rate_limit", "shutdown_grace", "body_timeout", "max_sessions"),
    *("max_request_bytes", "shared", "shared_linger", "log_level"),
)


def build_server(
    servers: Servers | None = None,
    *,
    presets: Presets | None = None,
    tiers: Tiers | None = None,
    name: str = "ariel",
    auth: AuthProvider | None = None,
    user_config: bool = False,
    **settings: Any,
) -> FastMCP[Any]:
    """A FastMCP server with Ariel's tools: for a client in memory, to run, or to mount. It starts nothing yet.

    Each of `servers` is an entry as in ariel.toml, a FastMCP object, or an entry whose `server` is such an object.
    `settings` go by their names in `[mcp]`. Only with `user_config` are the `ARIEL_` variables and the user's
    ariel.toml read. The memory tools are served if there is a `data_dir` or a config. Raises ConfigError.
    """
    _check_names(settings)
    has_data = bool(user_config or settings.get("data_dir") or settings.get("config"))
    if not has_data:
        _check_without_data(settings, servers)
        settings = {"audit": False} | settings | {"memory": False, "data_dir": os.devnull}
    config = _config_of(settings, user_config)
    config = _with_tables(config, servers or {}, presets, tiers)
    _check(config)

    gateways = Gateways(config, has_data=has_data)
    provider = GatewayProvider(gateways)
    server: FastMCP[Any] = FastMCP(
        name,
        version=__version__,
        auth=auth,
        providers=[provider],
        middleware=[GatewayMiddleware(gateways)],
        mask_error_details=True,
        dereference_schemas=False,
    )
    hold_while_connected(server, gateways.held)
    leave_spans_to_gateway(server, provider)
    gateways.notify_of_changes(server)
    return server


def _check_names(settings: Mapping[str, Any]) -> None:
    for name in settings:
        if name in _OF_THE_COMMAND:
            raise ConfigError(f"`{name}` is a setting of `ariel serve`. How this server listens is for its `run()`.")
        if name not in Settings.model_fields:
            raise ConfigError(f"build_server has no argument `{name}`.{nearest(name, Settings.model_fields)}")


def _check_without_data(settings: Mapping[str, Any], servers: Servers | None) -> None:
    """Memories must neither be lost with a temporary folder, nor be shared with the user's own unasked."""
    if settings.get("memory") or settings.get("database_url") or not servers:
        raise ConfigError(
            "The memory tools need a folder. Pass `data_dir`, or `user_config=True` for that of the `ariel` command. "
            "Without them, pass at least one server."
        )


def _config_of(settings: dict[str, Any], user_config: bool) -> Config:
    environment = Environment()
    sources: list[SettingsSource] = [ArgumentSource(settings, environment)]
    if user_config:
        sources.append(VariableSource(environment))
    config = config_from(sources, environment, default_file=user_config)
    if "listing_wait" in config.sources:
        return config
    # Most harnesses list once, so a listing waits until every server has started or failed.
    patient = config.settings.model_copy(update={"listing_wait": config.settings.startup_timeout})
    return replace(config, settings=patient, sources={**config.sources, "listing_wait": "build_server"})


def _with_tables(config: Config, servers: Servers, presets: Presets | None, tiers: Tiers | None) -> Config:
    """The arguments replace the file's tables of the same names."""
    file, groups = config.file, groups_of(presets, tiers, "build_server")
    tables = {
        "servers": file.servers | {name: _entry_of(name, server) for name, server in servers.items()},
        "presets": file.presets | groups.presets,
        "tiers": file.tiers | groups.tiers,
    }
    return replace(config, file=file.model_copy(update=tables))


def _entry_of(name: str, server: object) -> dict[str, Any]:
    if isinstance(server, FastMCP):
        server = {"server": server}
    if not isinstance(server, Mapping):
        example = '{"command": "...", "args": [...]} or {"url": "..."}'
        raise ConfigError(f"Server '{name}' is a {type(server).__name__}. Give a FastMCP object, or {example}.")
    entry: dict[str, Any] = as_in_a_file({key: value for key, value in server.items() if key != "server"})
    if "server" not in server:
        return entry
    if not isinstance(server["server"], FastMCP):
        raise ConfigError(f"Server '{name}': `server` is a {type(server['server']).__name__}. Give a FastMCP object.")
    return {"pin": "off"} | entry | {"server": FastMCPObject(server["server"])}


def _check(config: Config) -> None:
    """A command would go on without a bad entry. A program is better told at once."""
    gateway = build_gateway(config)
    gateway.inventory.check()
    for warning in gateway.warnings:
        if isinstance(warning, Notice) and warning.fault:
            raise ConfigError(str(warning))
