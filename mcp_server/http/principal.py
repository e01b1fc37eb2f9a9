"""Who an HTTP request is from, whether it shows an API key or an access token, and the state sealed for them."""

from dataclasses import dataclass, field

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.request_state import AESGCMRequestStateCodec, RequestStateSecurity

from mcp_server.config.oidc import OidcTable
from mcp_server.server import Server
from mcp_server.server.sdk_adapter import replace_request_state_security
from tiers import Viewer


@dataclass(frozen=True)
class TokenGrant:
    """What an access token's rights rest on. Its streams end when either no longer holds."""

    expires: float
    oidc: OidcTable


@dataclass(frozen=True)
class Principal:
    """The holder of a valid API key or access token."""

    id: str
    """The key's id, or the token's subject. Limits are counted by it, and it is no secret."""
    client_id: str
    """The SDK ties sessions and questions to it: a key's hash or a token's subject, with its rights."""
    state_key: str = field(repr=False)
    """Seals `requestState`. It is the same on every replica, and after a token is refreshed."""
    viewer: Viewer
    token: TokenGrant | None = None
    project: str | None = None
    """The name of a key's project."""


class _CallerCodec:
    def seal(self, payload: bytes) -> str:
        return self._codec().seal(payload)

    def unseal(self, token: str) -> bytes:
        return self._codec().unseal(token)

    def _codec(self) -> AESGCMRequestStateCodec:
        access = get_access_token()
        return AESGCMRequestStateCodec([access.token] if access else [])


def seal_with_callers_key(server: Server) -> None:
    """Seal `requestState`, which a client on revision 2026-07-28 brings back with its answer to a question.

    The SDK seals it with a secret of the process, and then only the replica that asked could take the answer. Sealed
    with the caller's `Principal.state_key`, it opens on every replica and for no other caller. That caller could forge
    it, so it is trusted no more than an argument: access is decided afresh at each round.
    """
    replace_request_state_security(server.protocol, RequestStateSecurity(codec=_CallerCodec()))
