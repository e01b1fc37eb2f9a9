"""`TierTransform`: tiers and dispatchers for someone's own FastMCP server."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastmcp.server.dependencies import get_context, get_server
from fastmcp.server.transforms import GetToolNext, Transform
from fastmcp.tools.base import Tool
from fastmcp.utilities.versions import VersionSpec

from mcp_server.api.arguments import ArgumentSource, Presets, Tiers, groups_of
from mcp_server.api.tier_middleware import TierMiddleware
from mcp_server.config import Config
from mcp_server.config.environment import Environment
from mcp_server.config.load import config_from
from mcp_server.config.sources import VariableSource
from mcp_server.errors import ConfigError
from mcp_server.settings import ENV_PREFIX, variable_for

logger = logging.getLogger(__name__)
_NOT_ON_A_SERVER = "Give a TierTransform to one FastMCP server, with that server's `add_transform`."


class TierTransform(Transform):
    """Gives a FastMCP server `ARIEL_EXPOSE` and `ARIEL_META`. Its tags are its tiers.

    An argument beats the variable of the same name. Add it to the outermost server, after any transform that renames
    tools. Raises ConfigError.

    The work is done by a middleware, which it puts before the server's own. Those then see only real tools, and each
    call once. A transform is not told its server, so that happens when the server starts or is first used.
    """

    def __init__(
        self,
        *,
        presets: Presets | None = None,
        tiers: Tiers | None = None,
        expose: str | Sequence[str] | None = None,
        meta: bool | str | None = None,
        detail: str | None = None,
        read_only: bool | None = None,
        dispatcher_tokens: int | None = None,
    ) -> None:
        if expose is not None and not isinstance(expose, str):
            expose = ",".join(expose)
        shape = {"expose": expose, "meta": meta, "detail": detail, "dispatcher_tokens": dispatcher_tokens}
        config = _config_of(shape | {"read_only": read_only})
        self._config = replace(config, file=groups_of(presets, tiers, "TierTransform"))
        self._middleware: TierMiddleware | None = None

    async def list_tools(self, tools: Sequence[Tool]) -> Sequence[Tool]:
        if not _is_serving():
            with suppress(RuntimeError, ConfigError):  # at its start, a server asks which tools run as tasks
                self._attach()
            return tools
        middleware = self._attach()
        if middleware.is_under_way:
            middleware.note_unfiltered(tools)
            return tools
        if middleware.server is not get_server():  # a parent asks which tools run as tasks
            return tools
        return await middleware.server.list_tools()

    async def get_tool(self, name: str, call_next: GetToolNext, *, version: VersionSpec | None = None) -> Tool | None:
        """Outside the middleware, it is asked by a server that has mounted this one, or by the author's own code."""
        middleware = self._middleware
        if _is_serving():
            middleware = self._attach()
        if middleware is None or middleware.is_under_way:
            return await call_next(name, version=version)
        view = await middleware.view_with(name)
        if view.hides(name):
            return None
        return view.dispatchers.get(name) or await call_next(name, version=version)

    def _attach(self) -> TierMiddleware:
        """During a request to a server that has mounted this one, that may be the current server."""
        server = get_server()
        is_on_it = self in server.transforms
        if self._middleware is not None and (self._middleware.server is server or not is_on_it):
            return self._middleware
        if self._middleware is not None or not is_on_it:
            raise ConfigError(_NOT_ON_A_SERVER)
        if any(isinstance(layer, TierMiddleware) for layer in server.middleware):
            raise ConfigError(f"Server '{server.name}' has two TierTransforms. Keep one.")
        self._middleware = TierMiddleware(server, self._config)
        server.middleware.insert(0, self._middleware)
        return self._middleware


def _is_serving() -> bool:
    try:
        get_context()
    except RuntimeError:
        return False
    return True


def _config_of(arguments: dict[str, Any]) -> Config:
    read = [variable_for(setting) for setting in arguments]
    for name in os.environ:
        if name.startswith(ENV_PREFIX) and name not in read:
            logger.warning("%s has no effect on a TierTransform, which reads %s.", name, ", ".join(read))
    environment = Environment({name: os.environ[name] for name in read if name in os.environ})
    fixed = {"memory": False, "audit": False}
    sources = [ArgumentSource(arguments | fixed, environment), VariableSource(environment)]
    config = config_from(sources, environment, default_file=False)
    config = replace(config, sources={**config.sources, "memory": "TierTransform"})
    if (config.settings.expose or "").replace(",", "").strip():
        return config
    return replace(config, settings=config.settings.model_copy(update={"expose": "all"}))
