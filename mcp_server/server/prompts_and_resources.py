"""The prompts and resources of the servers that a caller may use, under names that say whose they are."""

from collections.abc import Callable
from functools import partial

from mcp_server.errors import INTERNAL_ERROR, INVALID_PARAMS, RESOURCE_NOT_FOUND, RpcError
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller
from mcp_server.messages import Json, object_in, safe_message
from mcp_server.upstream.catalog import LISTS
from mcp_server.upstream.client.transport import UpstreamError
from mcp_server.upstream.server import Upstream
from mcp_server.upstream.source import Upstreams
from slots.errors import ToolError
from tiers import nearest

SCHEME = "ariel://"


class PromptsAndResources:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        sources = (source.servers for source in gateway.sources if isinstance(source, Upstreams))
        self._servers: dict[str, Upstream] = next(sources, {})
        self._announced = self._snapshot()

    def take_changes(self) -> dict[str, set[str]]:
        """The tiers whose `prompts`, and those whose `resources`, have changed since the last time."""
        before, self._announced = self._announced, self._snapshot()
        changed: dict[str, set[str]] = {"prompts": set(), "resources": set()}
        for (tier, kind), items in self._announced.items():
            if items != before[tier, kind]:
                changed[LISTS[kind][1]].add(tier)
        return changed

    async def listing(self, kind: str, caller: Caller) -> list[Json]:
        key = LISTS[kind][2]
        listed: dict[str, Json] = {}
        for server in await self._open_to(caller):
            shown = server.prompts if kind == "prompts" else {_shown(server, i[key]): i for i in server.items(kind)}
            listed |= {name: item | {key: name} for name, item in shown.items() if name not in listed}
        return list(listed.values())

    async def get_prompt(self, params: Json, caller: Caller) -> Json:
        server, name = await self._prompt(params["name"], caller)
        return await _ask(server, "prompts/get", _only(params, "arguments") | {"name": name}, caller)

    async def read_resource(self, params: Json, caller: Caller) -> Json:
        server, uri = await self._resource(params["uri"], caller)
        try:
            result = await _ask(server, "resources/read", {"uri": uri}, caller)
        except RpcError as error:
            if error.code == RESOURCE_NOT_FOUND and caller.channel.stateless:
                raise RpcError(INVALID_PARAMS, error.message, error.data) from None
            raise
        for part in result.get("contents") or () if uri != params["uri"] else ():
            if isinstance(part, dict) and isinstance(part.get("uri"), str):
                part["uri"] = _shown(server, part["uri"])
        return result

    async def complete(self, params: Json, caller: Caller) -> Json:
        reference = object_in(params, "ref")
        key, find = ("name", self._prompt) if reference["type"] == "ref/prompt" else ("uri", self._resource)
        server, original = await find(reference[key], caller)
        if not server.offers("completions"):
            return {"completion": {"values": []}}
        sent = _only(params, "argument", "context") | {"ref": reference | {key: original}}
        return await _ask(server, "completion/complete", sent, caller)

    async def watch(self, shown: str, caller: Caller, updated: Callable[[], None]) -> Callable[[], None]:
        """Subscribe to a resource. Calling what it returns ends that."""
        server, uri = await self._resource(shown, caller)
        try:
            await server.supervisor.watch(uri, updated)
        except (UpstreamError, TimeoutError) as error:
            raise RpcError(INTERNAL_ERROR, server.supervisor.explain(f"took no subscription: {error!r}")) from None
        return partial(server.supervisor.unwatch, uri, updated)

    def _snapshot(self) -> dict[tuple[str, str], list[Json]]:
        unscoped = {tier: server for tier, server in self._servers.items() if not server.entry.scope_arg}
        return {(tier, kind): unscoped[tier].items(kind) for tier in unscoped for kind in LISTS if kind != "tools"}

    async def _open_to(self, caller: Caller) -> list[Upstream]:
        """Only tools can be bound to an owner, so a server with `scope_arg` shows nothing else."""
        await self._gateway.wait_for_catalogs()
        surface = self._gateway.surface(caller)
        return [
            server for tier, server in self._servers.items() if surface.is_open(tier) and not server.entry.scope_arg
        ]

    async def _prompt(self, name: str, caller: Caller) -> tuple[Upstream, str]:
        servers = await self._open_to(caller)
        for server in servers:
            if name in server.prompts:
                return server, server.prompts[name]["name"]
        hint = nearest(name, (known for server in servers for known in server.prompts))
        raise RpcError(INVALID_PARAMS, safe_message(f"Unknown prompt '{name[:80]}'.{hint}"))

    async def _resource(self, uri: str, caller: Caller) -> tuple[Upstream, str]:
        """Tool results keep the server's own URIs, so those are read too, where only one server can be meant."""
        servers = [server for server in await self._open_to(caller) if server.offers("resources")]
        if uri.startswith(SCHEME):
            tier, _, original = uri.removeprefix(SCHEME).partition("/")
            servers = [server for server in servers if server.tier_name == tier]
        else:
            original = uri
            servers = [s for s in servers if _lists(s, uri)] or [s for s in servers if _fits(s, uri)] or servers
        if len(servers) == 1:
            return servers[0], original
        hint = f" Name its server: {SCHEME}SERVER/URI." if servers else ""
        code = INVALID_PARAMS if caller.channel.stateless else RESOURCE_NOT_FOUND
        raise RpcError(code, safe_message(f"Resource not found: {uri[:200]}.{hint}"), {"uri": uri})


async def _ask(server: Upstream, method: str, params: Json, caller: Caller) -> Json:
    try:
        return await server.relay.request(method, params, caller)
    except ToolError as error:
        raise RpcError(INTERNAL_ERROR, str(error)) from None


def _shown(server: Upstream, uri: str) -> str:
    return f"{SCHEME}{server.tier_name}/{uri}" if server.prefix else uri


def _lists(server: Upstream, uri: str) -> bool:
    return any(resource["uri"] == uri for resource in server.items("resources"))


def _fits(server: Upstream, uri: str) -> bool:
    return any(uri.startswith(item["uriTemplate"].partition("{")[0]) for item in server.items("resourceTemplates"))


def _only(params: Json, *names: str) -> Json:
    return {name: params[name] for name in names if params.get(name) is not None}
