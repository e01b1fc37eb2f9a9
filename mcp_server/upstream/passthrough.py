"""What passes between a client and the servers beside tools: prompts, resources, and what the client offers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcp_server.errors import INTERNAL_ERROR, INVALID_PARAMS, RESOURCE_NOT_FOUND, RpcError
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller, Session
from mcp_server.gateway.sign_in import link_text
from mcp_server.gateway.sources import SignInNeededError
from mcp_server.masking.in_loop import masked_body
from mcp_server.messages import Json, object_in, safe_message
from mcp_server.upstream.catalog.naming import public_names
from mcp_server.upstream.catalog.reading import LISTS
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.relay.requests import Request
from mcp_server.upstream.server import Upstream
from mcp_server.upstream.transports.transport import UpstreamError
from mcp_server.upstream.upstreams import Upstreams
from mcp_server.upstream.view import View
from slots.errors import ToolError
from tiers import nearest

SCHEME = "ariel://"


class Passthrough:
    """All that the MCP server may ask of the upstream servers. Prompts and resources get names that say whose."""

    def __init__(self, gateway: Gateway, upstreams: Upstreams) -> None:
        self._gateway, self._upstreams = gateway, upstreams

    @property
    def wants_roots(self) -> bool:
        """The local client has roots, and some server gets them."""
        return any(server.roots is not None for server in self._upstreams.servers.values())

    @property
    def relies_on_roots(self) -> bool:
        """Some running server has asked for the roots, and keeps them."""
        held = (instance for server in self._upstreams.servers.values() for instance in server.held.values())
        return any(instance.roots and instance.roots.asked_at for instance in held)

    def declare_client(self, extensions: Json, *, has_roots: bool) -> None:
        """Say what the local client offers."""
        client = self._upstreams.client
        client.extensions = extensions
        client.roots = (client.roots or []) if has_roots else None
        self._upstreams.client_changed()

    def set_roots(self, roots: list[Json]) -> None:
        """Take the local client's roots, if it has declared that it has any."""
        if self._upstreams.client.roots not in (None, roots):
            self._upstreams.client.roots = roots
            self._upstreams.client_changed()

    def end_session(self, session: Session) -> None:
        """Release the instances that served only this session."""
        self._upstreams.end_session(session)

    def side_lists(self, caller: Caller) -> dict[str, object]:
        """A value for `prompts`, and one for `resources`, that changes when the caller's list does."""
        found: dict[str, list[object]] = {"prompts": [], "resources": []}
        for view in self._open_to(caller):
            for kind, (_, capability, _) in LISTS.items():
                if capability in found and view.items(kind):
                    found[capability].append((view.served.tier, view.served.prefix, kind, view.items(kind)))
        return dict(found)

    async def tell_of_changes(self, caller: Caller) -> None:
        """Warn the client of the unapproved definitions among its tools."""
        for tier, server in self._upstreams.servers.items():
            view = server.view_for(caller)
            if view.unapproved and self._gateway.surface(caller).is_open(tier):
                await server.tell_of_changes(view, caller)

    async def listing(self, kind: str, caller: Caller) -> list[Json]:
        _, capability, key = LISTS[kind]
        listed: dict[str, Json] = {}
        for view in await self._views(caller, capability):
            shown = (
                _prompts(view) if kind == "prompts" else {_shown(view.served, it[key]): it for it in view.items(kind)}
            )
            listed |= {name: item | {key: name} for name, item in shown.items() if name not in listed}
        return await masked_body(self._gateway.secrets, list(listed.values()))

    async def get_prompt(self, params: Json, caller: Caller) -> Json:
        server, name = await self._prompt(params["name"], caller)
        return await _ask(server, "prompts/get", _only(params, "arguments") | {"name": name}, caller)

    async def has_resource(self, uri: str, caller: Caller) -> bool:
        """Whether a server has shown this caller the URI, or a template that it fits."""
        if self._upstreams.links.tier_of(uri, caller):
            return True
        for view in await self._views(caller, "resources"):
            if uri.startswith(f"{SCHEME}{view.served.tier}/") or _lists(view, uri) or _has_template(view, uri):
                return True
        return False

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
                part["uri"] = _shown(server.served, part["uri"])
        return result

    async def complete(self, params: Json, caller: Caller) -> Json:
        reference = object_in(params, "ref")
        key, find = ("name", self._prompt) if reference["type"] == "ref/prompt" else ("uri", self._resource)
        server, original = await find(reference[key], caller)
        if not server.view_for(caller).offers("completions"):
            return {"completion": {"values": []}}
        sent = _only(params, "argument", "context") | {"ref": reference | {key: original}}
        return await _ask(server, "completion/complete", sent, caller)

    async def watch(self, shown: str, caller: Caller, updated: Callable[[], None]) -> Callable[[], None]:
        """Subscribe to a resource. Calling what it returns ends that."""
        server, uri = await self._resource(shown, caller)
        try:
            instance = server.instance_for(caller)
            connection = await instance.connected()
            await asyncio.wait_for(instance.subscriptions.add(connection, uri, updated), server.served.timeout)
        except (UpstreamError, TimeoutError) as error:
            problem = server.view_for(caller).notice(f"it took no subscription: {str(error) or 'it did not answer.'}")
            raise RpcError(INTERNAL_ERROR, problem) from None
        return lambda: instance.subscriptions.remove(instance.connection, uri, updated)

    def _open_to(self, caller: Caller) -> list[View]:
        """Only tools can be bound to an owner, so a server with `scope_arg` shows nothing else."""
        servers = self._upstreams.servers
        if not servers:
            return []
        surface = self._gateway.surface(caller)
        views = (server.view_for(caller) for tier, server in servers.items() if surface.is_open(tier))
        return [view for view in views if not view.served.entry.scope_arg]

    async def _views(self, caller: Caller, capability: str) -> list[View]:
        await self._gateway.wait_for_catalogs_of(caller)
        return [view for view in self._open_to(caller) if view.offers(capability)]

    async def _prompt(self, name: str, caller: Caller) -> tuple[Upstream, str]:
        offered = [(view, _prompts(view)) for view in await self._views(caller, "prompts")]
        for view, prompts in offered:
            if name in prompts:
                return self._upstreams.servers[view.served.tier], prompts[name]["name"]
        hint = nearest(name, (known for _, prompts in offered for known in prompts))
        raise RpcError(INVALID_PARAMS, safe_message(f"Unknown prompt '{name[:80]}'.{hint}"))

    async def _resource(self, uri: str, caller: Caller) -> tuple[Upstream, str]:
        """Results keep the server's own URIs. One is read from the server that gave it, or the only one that fits."""
        original, linking = uri, self._upstreams.links.tier_of(uri, caller)
        if uri.startswith(SCHEME):
            tier, _, original = uri.removeprefix(SCHEME).partition("/")
            views = [view for view in await self._views(caller, "resources") if view.served.tier == tier]
        elif linking:
            views = [view for view in self._open_to(caller) if view.served.tier == linking]
        else:
            views = await self._views(caller, "resources")
            views = [it for it in views if _lists(it, uri)] or [it for it in views if _has_template(it, uri)] or views
        if len(views) == 1:
            return self._upstreams.servers[views[0].served.tier], original
        hint = f" Name its server: {SCHEME}SERVER/URI." if views else ""
        code = INVALID_PARAMS if caller.channel.stateless else RESOURCE_NOT_FOUND
        raise RpcError(code, safe_message(f"Resource not found: {uri[:200]}.{hint}"), {"uri": uri})


def _prompts(view: View) -> dict[str, Json]:
    names = public_names((prompt["name"] for prompt in view.items("prompts")), view.served.prefix)
    return {names[prompt["name"]]: prompt for prompt in view.items("prompts")}


def _lists(view: View, uri: str) -> bool:
    return any(resource["uri"] == uri for resource in view.items("resources"))


def _has_template(view: View, uri: str) -> bool:
    return any(uri.startswith(it["uriTemplate"].partition("{")[0]) for it in view.items("resourceTemplates"))


async def _ask(server: Upstream, method: str, params: Json, caller: Caller) -> Json:
    try:
        return await server.request(Request(method, params), caller)
    except ToolError as error:
        problem = str(error)
        if isinstance(error, SignInNeededError) and method != "completion/complete":
            with suppress(ToolError):
                problem += f"\n{await link_text(error)}"
        raise RpcError(INTERNAL_ERROR, problem) from None


def _shown(served: ServedEntry, uri: str) -> str:
    return f"{SCHEME}{served.tier}/{uri}" if served.prefix else uri


def _only(params: Json, *names: str) -> Json:
    return {name: params[name] for name in names if params.get(name) is not None}
