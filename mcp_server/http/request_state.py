"""Sealing `requestState`, which a client on revision 2026-07-28 brings back with its answer to a question.

The SDK seals it with a secret of the process, and then only the replica that asked could take the answer. Sealed with
the caller's key, it opens on every replica and for no other key. The key's holder could forge it, so it is trusted no
more than an argument: access is decided afresh at each round.
"""

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.request_state import AESGCMRequestStateCodec, RequestStateBoundary, RequestStateSecurity

from mcp_server.server import Server


class _ByKey:
    def seal(self, payload: bytes) -> str:
        return self._codec().seal(payload)

    def unseal(self, token: str) -> bytes:
        return self._codec().unseal(token)

    def _codec(self) -> AESGCMRequestStateCodec:
        access = get_access_token()
        return AESGCMRequestStateCodec([access.token] if access else [])


def seal_with_callers_key(server: Server) -> None:
    layers = server.protocol.middleware
    (place,) = (place for place, layer in enumerate(layers) if isinstance(layer, RequestStateBoundary))
    layers[place] = RequestStateBoundary(RequestStateSecurity(codec=_ByKey()), default_audience=server.protocol.name)
