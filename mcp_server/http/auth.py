"""Authenticating a request by its API key or its access token, and noticing when either stops being valid."""

import time
from collections.abc import Collection
from weakref import WeakKeyDictionary

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request

from mcp_server.gateway import Gateway
from mcp_server.http.errors import HttpError, missing_key
from mcp_server.http.key_auth import KeyVerifier
from mcp_server.http.principal import Principal
from mcp_server.http.token_auth import TOKEN_PREFIX, TokenVerifier, check_groups
from tiers import Catalog, Exposure, ExposureError, parse

_KEY_PREFIX = "ariel_"


class Authenticator:
    def __init__(self, gateway: Gateway) -> None:
        check_groups(gateway.config, gateway.inventory.catalog)
        self._gateway = gateway
        self.keys = KeyVerifier(gateway.services)
        self._tokens = TokenVerifier()
        self._checked_surfaces: WeakKeyDictionary[Catalog, set[Exposure]] = WeakKeyDictionary()

    async def authenticate(self, request: Request) -> Principal:
        config = self._gateway.config
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (presented := presented.strip()):
            raise missing_key(tokens_accepted=config.oidc is not None)
        if config.oidc is None or presented.startswith(_KEY_PREFIX):
            principal = await self.keys.verify(presented)
        else:
            principal = await self._tokens.verify(presented, config.oidc, config.exposure)
        # By this the SDK ties a session, or a question to the user, to the principal.
        access = AccessToken(token=principal.state_key, client_id=principal.client_id, scopes=[])
        request.scope["user"] = AuthenticatedUser(access)
        return principal

    def check_surface(self, principal: Principal) -> None:
        """Refuse a principal whose own selection names a tier or preset that has left the config."""
        catalog, narrowing = self._gateway.inventory.catalog, principal.viewer.narrowing
        checked = self._checked_surfaces.setdefault(catalog, set())
        if narrowing is None or narrowing in checked:
            return
        try:
            parse(narrowing.selection or "", catalog, strict=True)
        except ExposureError as error:
            whose = "this token's groups" if principal.token else f"key {principal.id}"
            fix = "Ask the operator to mend [mcp.oidc.groups]." if principal.token else "Ask for a new key."
            # Not the error's hint, which would name tiers that this caller may not see.
            raise HttpError(403, f"The surface of {whose} no longer resolves. {error.problem} {fix}") from None
        checked.add(narrowing)

    async def revoked(self, client_ids: Collection[str]) -> set[str]:
        """Those that belong to a revoked key. Raises HttpError while the store is down."""
        hashes = {client_id for client_id in client_ids if not client_id.startswith(TOKEN_PREFIX)}
        return hashes - (await self.keys.live(hashes)).keys() if hashes else set()

    def has_expired(self, principal: Principal) -> bool:
        token = principal.token
        return token is not None and (token.expires < time.time() or token.oidc != self._gateway.config.oidc)

    async def close(self) -> None:
        self.keys.close()
        await self._tokens.close()
