"""Sealing `requestState`, which a client on revision 2026-07-28 brings back with its answer to a question.

The SDK seals it with a secret of the process, and then only the replica that asked could take the answer. Sealed with
the caller's `Principal.state_key`, it opens on every replica and for no other caller. That caller could forge it, so it
is trusted no more than an argument: access is decided afresh at each round.
"""

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.request_state import AESGCMRequestStateCodec, RequestStateSecurity

from mcp_server.server import Server
from mcp_server.server.sdk_adapter import replace_request_state_security


class _CallerCodec:
    def seal(self, payload: bytes) -> str:
        return self._codec().seal(payload)

    def unseal(self, token: str) -> bytes:
        return self._codec().unseal(token)

    def _codec(self) -> AESGCMRequestStateCodec:
        access = get_access_token()
        return AESGCMRequestStateCodec([access.token] if access else [])


def seal_with_callers_key(server: Server) -> None:
    replace_request_state_security(server.protocol, RequestStateSecurity(codec=_CallerCodec()))
