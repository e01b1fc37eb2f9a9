"""A client on stdio that sends `server/discover`, tires of waiting while Ariel starts, and falls back to `initialize`.

The SDK keeps a connection in the era of its first request, and would refuse the handshake. So that opens a new one.
"""

from collections.abc import AsyncIterable, AsyncIterator, Iterator

from mcp_server.messages import Json

Line = tuple[bytes, Json]


def connections_in(lines: AsyncIterable[Line]) -> Iterator[AsyncIterator[Line]]:
    """One client's lines as one connection, or as two if it falls back. Serve each to its end before the next."""
    unread = aiter(lines)
    handshake: list[Line] = []

    async def up_to_the_fallback() -> AsyncIterator[Line]:
        has_probed = False
        async for line, message in unread:
            method = message.get("method")
            if has_probed and method == "initialize":
                handshake.append((line, message))
                return
            yield line, message
            if method == "server/discover":
                has_probed = True
            elif "id" in message:
                break
        async for later in unread:
            yield later

    async def from_the_fallback() -> AsyncIterator[Line]:
        yield handshake[0]
        async for later in unread:
            yield later

    yield up_to_the_fallback()
    if handshake:
        yield from_the_fallback()
