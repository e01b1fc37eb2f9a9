"""The client's channel as a tool gets it, when the request's own continuation is not meant for that tool."""

from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.messages import Json


class InnerChannel(ClientChannel):
    def __init__(self, outer: ClientChannel, continuation: Json) -> None:
        self.outer, self._continuation = outer, continuation
        self.stateless = outer.stateless

    @property
    def continuation(self) -> Json:
        return self._continuation

    @property
    def capabilities(self) -> Json:
        return self.outer.capabilities

    @property
    def meta(self) -> Json:
        return self.outer.meta

    @property
    def progress_token(self) -> str | int | None:
        return self.outer.progress_token

    @property
    def chosen_log_level(self) -> str | None:
        return self.outer.chosen_log_level

    @property
    def log_level(self) -> str | None:
        return self.outer.log_level

    async def notify(self, method: str, params: Json) -> None:
        await self.outer.notify(method, params)

    async def request(self, method: str, params: Json) -> Json:
        return await self.outer.request(method, params)
