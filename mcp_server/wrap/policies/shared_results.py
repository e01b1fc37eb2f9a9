"""Holding a relay's results in the background process too, for the next relay of that owner and project."""

import asyncio
from dataclasses import asdict

from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.results.cache import (
    IN_BACKGROUND,
    Held,
    HeldResults,
    Holder,
    Origin,
    ResultCache,
    in_this_process,
)
from mcp_server.gateway.results.content import Content
from mcp_server.ipc import decode, encode
from mcp_server.messages import Json
from mcp_server.wrap.journal import warn
from mcp_server.wrap.peers import AskBackground
from slots.call import Services


class RelayResults(HeldResults):
    """The held results of one wrapped server. Without `ask` it is not shared, and they end with the relay."""

    def __init__(self, gateway: Gateway, server: str, ask: AskBackground | None) -> None:
        super().__init__(gateway.services, ResultCache(), gateway.config, gateway.projects)
        self._server, self._ask = server, ask

    async def hold(self, content: Content, origin: Origin, caller: Caller, limit: int, most_bytes: int) -> str:
        result_id = await super().hold(content, origin, caller, limit, most_bytes)
        holder = await self._holder(caller)
        held = self._cache.get(holder, result_id)
        if self._ask and held:
            # The client may end this process as soon as it has the preview, so the copy is made first.
            reply = await asyncio.to_thread(self._request, holder, result_id, held)
            if not reply.get("held"):
                warn("The background process did not take a large result, so only this session can read it.")
        return result_id

    async def _get(self, holder: Holder, result_id: str) -> Held | None:
        held = self._cache.get(holder, result_id)
        if held or not self._ask:
            return held
        reply = await asyncio.to_thread(self._request, holder, result_id, None)
        if not reply.get("held"):
            return None
        held = _held_from(reply["held"], self._services)
        self._cache.put(holder, result_id, held, self._config.settings.result_cache_bytes)
        return held

    def _request(self, holder: Holder, result_id: str, held: Held | None) -> Json:
        """With a result, it hands that over; without, it asks for one. It blocks."""
        assert self._ask
        body = encode(_as_json(held)) if held else b""
        return self._ask("result", {"holder": holder, "id": result_id, "body_bytes": len(body)}, body)

    def _where(self) -> str:
        return IN_BACKGROUND if self._ask else in_this_process("--share owner")

    async def _holder(self, caller: Caller) -> Holder:
        holder = await super()._holder(caller)
        return holder._replace(server=self._server)


async def answer_relay(
    request: Json, reader: asyncio.StreamReader, cache: ResultCache, services: Services, most_bytes: int
) -> Json:
    """The background process's side. A result follows its request, since it may be longer than a line can be."""
    holder, result_id = Holder(*request["holder"]), request["id"]
    if not request["body_bytes"]:
        held = cache.get(holder, result_id)
        return {"held": held and _as_json(held)}
    given = await asyncio.to_thread(decode, await reader.readexactly(request["body_bytes"]))
    return {"held": cache.put(holder, result_id, _held_from(given, services), most_bytes)}


def _as_json(held: Held) -> Json:
    """A relay has no memory tools, so the tools are all that there is to its origin."""
    tools = sorted(held.origin.tools)
    return {"content": asdict(held.content), "tools": tools, "limit": held.limit, "expires": held.expires}


def _held_from(given: Json, services: Services) -> Held:
    return Held(Content(**given["content"]), Origin(set(given["tools"])), given["limit"], given["expires"], services)
