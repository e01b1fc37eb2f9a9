"""Trying another selection and `meta`: what a model would be sent, and how to write those settings."""

import json
import shlex
from dataclasses import dataclass, replace

import tomlkit

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.config import load_config
from mcp_server.flags import as_words
from mcp_server.gateway import Gateway, costs
from mcp_server.messages import Json
from mcp_server.settings import SURFACE_SETTINGS, variable_for
from tiers import parse

TRIED = "tried here"
"""The source of a setting in a trial."""


@dataclass(frozen=True)
class Sent:
    """What a client gets for its model: the `instructions` when it connects, and the answer to `tools/list`."""

    instructions: str
    tools: list[Json]


@dataclass(frozen=True)
class Spellings:
    """A selection and `meta`, as each source of settings takes them."""

    flags: str
    variables: str
    """As the `env` object of a client's entry."""
    toml: str


def tried_gateway(gateway: Gateway, selection: str, meta: str, *, profile: bool) -> AssembledGateway:
    """The one that `ariel serve` would build with these in place of the gateway's own. It starts nothing.

    Raises ExposureError for the selection, and ConfigError for anything else.
    """
    parse(selection, gateway.inventory.catalog, strict=profile).check()
    tried = {"profile" if profile else "expose": selection, "meta": meta}
    others = {name: value for name, value in gateway.config.flags.items() if name not in SURFACE_SETTINGS}
    config = load_config(others | tried, gateway.config.environment)
    return build_gateway(replace(config, sources={**config.sources, **dict.fromkeys(tried, TRIED)}))


def sent_report(gateway: Gateway) -> Sent:
    surface = costs.current_surface(gateway)
    return Sent(gateway.instructions(surface), gateway.listing(surface))


def spellings_of(overview: costs.Overview) -> Spellings:
    settings = {overview.setting: overview.selection, "meta": overview.meta}
    variables = {variable_for(name): value for name, value in settings.items()}
    return Spellings(
        flags=shlex.join(as_words(settings)),
        variables=json.dumps(variables, indent=2, ensure_ascii=False),
        toml=tomlkit.dumps({"mcp": settings}).strip(),
    )
