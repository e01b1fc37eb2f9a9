"""Who an HTTP request is from, whether it shows an API key or an access token."""

from dataclasses import dataclass, field

from mcp_server.config.oidc import OidcTable
from tiers import Viewer


@dataclass(frozen=True)
class TokenGrant:
    """What an access token's rights rest on. Its streams end when either no longer holds."""

    expires: float
    oidc: OidcTable


@dataclass(frozen=True)
class Principal:
    id: str
    """The key's id, or the token's subject. Limits are counted by it, and it is no secret."""
    client_id: str
    """The SDK ties sessions and questions to it: a key's hash, or a token's subject and rights."""
    state_key: str = field(repr=False)
    """Seals `requestState`. It is the same on every replica, and after a token is refreshed."""
    viewer: Viewer
    token: TokenGrant | None = None
