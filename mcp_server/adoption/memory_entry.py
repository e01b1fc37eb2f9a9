"""The entry `ariel` that an adoption adds for memory: its settings, and what it costs."""

import os
from collections.abc import Mapping

from mcp_server.adoption import trial
from mcp_server.adoption.client_file import layered, settings_of
from mcp_server.adoption.request_cost import Cost, request_cost
from mcp_server.assembly import build_gateway
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config import Config, load_config
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.environment import Environment
from mcp_server.flags import Flags
from mcp_server.gateway import costs
from mcp_server.settings import ENV_PREFIX, SURFACE_SETTINGS
from tiers import PRIMITIVES

SETTINGS = (*SURFACE_SETTINGS, "read_only", "user_id", "data_dir", "config", "shared", "memory")
"""The flags of `ariel adopt` that concern this entry."""
SAVINGS = ("meta", "detail", "result_tokens", "scripts")


def memory_config(own: Mapping[str, str], flags: Flags, *, is_new: bool) -> Config:
    """A flag beats this shell's variables, which beat the entry's `own`. Only a new entry gets defaults."""
    environment = Environment(layered(own, os.environ))
    given = {name: value for name, value in flags.items() if name in SETTINGS}
    if given.keys() & SURFACE_SETTINGS:  # the few tools of the default surface need no savings
        given |= {name: value for name, value in flags.items() if name in SAVINGS}
    config = load_config(given, environment)
    if not is_new:
        return config
    defaults: dict[str, object] = {}
    if "shared" not in config.sources:
        defaults["shared"] = True
    if config.surface_setting in config.sources:
        return load_config(defaults | given, environment)
    # Otherwise the client would also get every server of ariel.toml.
    config = load_config(defaults | given | {"expose": PRIMITIVES}, environment)
    return trial.with_only_servers(config, {})


def config_of(ariel: ClientServer | None) -> Config | None:
    """That of an entry for Ariel, as it is."""
    if ariel is None:
        return None
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ENV_PREFIX)}
    return load_config({}, Environment(variables | settings_of(ariel)))


def memory_cost(client: Client, config: Config, *, may_start: bool) -> tuple[Cost, list[str]]:
    """What the entry adds to a request, and the servers of ariel.toml that it serves."""
    gateway = build_gateway(config)
    if may_start:
        gateway.probe_once(only_unknown=True)
    surface = costs.current_surface(gateway)
    served = [name for name, view in trial.views_of(gateway).items() if surface.is_open(view.tier.name)]
    return request_cost(client, ENTRY_NAME, gateway.listing(surface), gateway.instructions(surface)), served
