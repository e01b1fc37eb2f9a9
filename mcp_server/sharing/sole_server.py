"""A gateway that serves one shared server as itself, for `ariel wrap --share`. The relay in front applies policies."""

from dataclasses import replace
from typing import Any

from mcp_server.assembly import AssembledGateway, Resources
from mcp_server.clients.session_variables import lasting_variables
from mcp_server.config import Config
from mcp_server.config.environment import Environment
from mcp_server.config.file import ConfigFile
from mcp_server.config.load import config_without_file
from mcp_server.errors import INTERNAL_ERROR, RpcError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import Caller
from mcp_server.messages import META, Json, map_texts, object_in, text_block
from mcp_server.sandbox.rules import Rules
from mcp_server.upstream.catalog.reading import UpstreamCatalog
from mcp_server.upstream.passthrough import Passthrough
from mcp_server.upstream.relay.requests import Request
from mcp_server.upstream.server import Upstream
from mcp_server.upstream.tool import needs_task
from mcp_server.wrap.session import unanswered
from slots.errors import ToolError

_NO_TIME_LIMIT = 10**7
_NO_SIZE_LIMIT = 1 << 30
_OWN_VARIABLES = ("ARIEL_SHARED_LINGER", "ARIEL_MAX_INSTANCES", "ARIEL_USER_ID")
_CAPABILITIES = ("tools", "prompts", "resources", "logging", "completions")
"""Those that a shared server can have: the rest need a session of their own."""


def sole_config(wrapped: Json, flags: Flags, environment: Environment) -> Config:
    variables = lasting_variables(environment.variables)
    command, *args = _literal(wrapped["command"])
    entry = {
        "command": command,
        "args": args,
        "pass_env": sorted(variables),
        "cwd": _literal(str(environment.cwd)),
    }
    entry |= {"share": "owner", "roots": True, "pin": "off", "timeout": _NO_TIME_LIMIT}
    entry |= {
        "startup_timeout": wrapped.get("startup_timeout", _NO_TIME_LIMIT),
        "idle_timeout": wrapped.get("idle_timeout", 0),
    }
    settings = {name: flags[name] for name in ("data_dir", "user_id") if name in flags}
    settings |= {
        "memory": False,
        "audit": False,
        "max_request_bytes": _NO_SIZE_LIMIT,
        "max_result_bytes": _NO_SIZE_LIMIT,
    }
    own = {name: variables[name] for name in _OWN_VARIABLES if name in variables}
    config = config_without_file(settings, Environment(own, environment.cwd))
    file = ConfigFile(servers={wrapped["name"]: entry})
    config = replace(config, file=file, environment=Environment(variables, environment.cwd))
    if "sandbox" in wrapped:
        fields = {key: tuple(value) if isinstance(value, list) else value for key, value in wrapped["sandbox"].items()}
        return replace(config, sandbox=Rules(**fields))  # type: ignore[arg-type]
    return config


def _literal(value: Any) -> Any:
    return map_texts(value, lambda text: text.replace("${", "$${"))


class SoleServerGateway(AssembledGateway):
    """Lists come from the cached catalog. Every other request goes to the server unchecked, under its own names."""

    def __init__(self, config: Config, resources: Resources) -> None:
        super().__init__(config, resources, closes_resources=False)
        self.passthrough = _OwnNames(self)

    @property
    def server(self) -> Upstream:
        if not self.upstreams.servers:
            raise RpcError(INTERNAL_ERROR, " ".join(self.inventory.source_warnings))
        return next(iter(self.upstreams.servers.values()))

    async def follow_config(self) -> None:
        """It has no config file."""

    async def catalog(self) -> UpstreamCatalog:
        """Without a cached one, it waits for the server's start. Raises RpcError."""
        server = self.server
        if server.local_view.catalog is None:
            try:
                await server.connect(self.local_caller)
            except ToolError as error:
                raise RpcError(INTERNAL_ERROR, str(error)) from None
        await self.wait_for_catalogs()
        catalog = server.local_view.catalog
        assert catalog
        return catalog

    async def greeting(self, offered: Json, caller: Caller) -> Json:
        catalog = await self.catalog()
        # Ariel tells of a list that differs from the cached one, so each list may change.
        ariels = object_in(offered, "capabilities")
        capabilities = {name: ariels.get(name, {}) for name in _CAPABILITIES if name in catalog.capabilities}
        greeting = offered | {"capabilities": capabilities}
        if "serverInfo" in offered:
            greeting["serverInfo"] = catalog.info
        if catalog.instructions:
            greeting["instructions"] = catalog.instructions
        return greeting

    def stamped(self, result: Json) -> Json:
        meta = {name: value for name, value in result["_meta"].items() if name != META + "serverInfo"}
        catalog = self.server.local_view.catalog if self.upstreams.servers else None
        if catalog and catalog.info:
            meta[META + "serverInfo"] = catalog.info
        return result | {"_meta": meta}

    async def list_tools(self, caller: Caller) -> list[Json]:
        return (await self.catalog()).items("tools")

    async def call(self, name: str, arguments: Json, caller: Caller, *, whole: bool = False) -> Json:
        tool = next((tool for tool in (await self.catalog()).items("tools") if tool["name"] == name), {})
        params = {"name": name, "arguments": arguments}
        try:
            result = await self.server.request(Request("tools/call", params, as_task=needs_task(tool)), caller)
        except ToolError as error:
            return unanswered(str(error))
        note = self.server.take_note(caller) if isinstance(result.get("content"), list) else None
        if note:
            result["content"].append(text_block(note))
        return result


class _OwnNames(Passthrough):
    def __init__(self, gateway: SoleServerGateway) -> None:
        super().__init__(gateway, gateway.upstreams)
        self._sole = gateway

    async def listing(self, kind: str, caller: Caller) -> list[Json]:
        return (await self._sole.catalog()).items(kind)

    async def _prompt(self, name: str, caller: Caller) -> tuple[Upstream, str]:
        return self._sole.server, name

    async def _resource(self, uri: str, caller: Caller) -> tuple[Upstream, str]:
        return self._sole.server, uri
