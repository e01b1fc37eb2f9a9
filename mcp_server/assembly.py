"""Putting a gateway together from its config. This opens no database and starts no process."""

import time
from collections.abc import Callable

from mcp_server.config import Config
from mcp_server.gateway import Gateway
from mcp_server.gateway.builtin import Builtins
from mcp_server.gateway.sources import Source
from mcp_server.upstream.source import Upstreams
from slots.call import Services


def build_gateway(config: Config, clock: Callable[[], float] = time.time) -> Gateway:
    services = Services(config.options, clock)
    sources: list[Source] = [Builtins(services, config.settings.memory)]
    if config.file.servers:
        sources.append(Upstreams(config, sources[0].tools()))
    return Gateway(config, services, sources)
