"""Keeping keys apart on revision 2026-07-28, where the SDK would share notifications and a secret between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.request_state import AESGCMRequestStateCodec, RequestStateBoundary, RequestStateSecurity
from mcp.server.subscriptions import ListenHandler, ServerEvent, SubscriptionBus, ToolsListChanged
from mcp_types import SubscriptionsListenRequestParams, SubscriptionsListenResult

from mcp_server.calls import Json
from mcp_server.server import Request, Server


def keep_keys_apart(server: Server) -> None:
    protocol, gateway = server.protocol, server.gateway
    security = RequestStateSecurity(codec=_SealedByKey())
    protocol.middleware[:] = [
        RequestStateBoundary(security, default_audience=protocol.name)
        if isinstance(layer, RequestStateBoundary)
        else layer
        for layer in protocol.middleware
    ]
    if (everyones := protocol.subscriptions) is None:
        return

    async def listen(request: Request, params: SubscriptionsListenRequestParams) -> SubscriptionsListenResult:
        caller = server.caller_of(request)
        own = _OwnNews(everyones, lambda: gateway.listing(gateway.surface(caller)))
        return await ListenHandler(own)(request, params)

    protocol.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, listen)


class _SealedByKey:
    """Seals the state of a question to the user under the caller's own key, which every replica is shown.

    The SDK's default is a secret of the process, and then only the replica that asked could take the answer.
    The state is no more trusted than any argument: access is decided afresh at each round.
    """

    def seal(self, payload: bytes) -> str:
        return self._codec().seal(payload)

    def unseal(self, token: str) -> bytes:
        return self._codec().unseal(token)

    def _codec(self) -> AESGCMRequestStateCodec:
        access = get_access_token()
        return AESGCMRequestStateCodec([access.token] if access else [])


@dataclass
class _OwnNews:
    """The part of the server's events that concerns one caller: that their own list of tools has changed."""

    everyones: SubscriptionBus
    listing: Callable[[], list[Json]]

    async def publish(self, event: ServerEvent) -> None:
        await self.everyones.publish(event)

    def subscribe(self, listener: Callable[[ServerEvent], Any]) -> Callable[[], None]:
        known = self.listing()

        def relay(event: ServerEvent) -> None:
            nonlocal known
            if isinstance(event, ToolsListChanged) and (current := self.listing()) != known:
                known = current
                listener(event)

        return self.everyones.subscribe(relay)
