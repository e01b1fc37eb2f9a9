"""Access tokens of the identity provider in `[mcp.oidc]`. fastmcp verifies them; claims give owner and surface."""

import asyncio
import logging
import math
import time
from hashlib import sha256
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx2

from mcp_server.config import Config
from mcp_server.config.oidc import Group, OidcTable, check_provider_url
from mcp_server.errors import ConfigError
from mcp_server.gateway.caller import signed_in_viewer
from mcp_server.http.principal import Principal, TokenGrant
from mcp_server.http.responses import HttpError, Unauthorized, unavailable
from mcp_server.messages import Json
from mcp_server.server.sdk_adapter import import_fastmcp
from slots.store.model import LONGEST_OWNER, is_owner_name
from tiers import Catalog, Exposure, ExposureError, parse

if TYPE_CHECKING:
    from fastmcp.server.auth.providers.jwt import JWTVerifier

logger = logging.getLogger(__name__)
METADATA_PATH = "/.well-known/oauth-protected-resource"
TOKEN_PREFIX = "oidc:"
"""Starts the ids of a token's principal, and never a key's."""
RETRY_SECONDS = 5
_FETCH_SECONDS = 10
_NO_LISTED_GROUP = "*"


class _ProviderClient(httpx2.AsyncClient):
    """Remembers an outage. The verifier gives None alike for a bad token and for keys that it could not fetch."""

    down = False

    async def get(self, url: httpx2.URL | str, **options: Any) -> httpx2.Response:
        try:
            response = (await super().get(url, **options)).raise_for_status()
            if not isinstance(response.json()["keys"], list):
                raise TypeError("`keys` is not a list")
        except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:
            self.note_outage(f"{url} gave no signing keys: {error!r}")
            raise ValueError("no signing keys") from None
        if self.down:
            logger.info("The identity provider is back.")
        self.down = False
        return response

    def note_outage(self, cause: str) -> None:
        if not self.down:
            logger.warning("Access tokens that cannot be checked get 503 until the provider answers. %s", cause)
        self.down = True


class TokenVerifier:
    """Checks access tokens.

    It first asks the provider when a token arrives, so Ariel starts, and keys work, while the provider is down.
    """

    def __init__(self) -> None:
        self._client: _ProviderClient | None = None
        self._verifier: tuple[OidcTable, JWTVerifier] | None = None
        self._discovering = asyncio.Lock()
        self._failed_at = -math.inf

    async def verify(self, presented: str, oidc: OidcTable, server: Exposure) -> Principal:
        client = self._client = self._client or _ProviderClient(timeout=_FETCH_SECONDS)
        verifier = await self._verifier_for(oidc, client)
        access = await verifier.verify_token(presented) if verifier else None
        if access is None and client.down:
            raise unavailable("The identity provider cannot be reached, so the token was not checked. Try again.")
        if access is None or access.expires_at is None:
            raise Unauthorized(
                f"The access token has expired, or is not one for this server: a JWT of {oidc.issuer} for the "
                f"audience {oidc.audience[0]}, signed with {oidc.algorithm}, with an expiry. Sign in again."
            )
        return _principal_of(access.claims, TokenGrant(access.expires_at, oidc), server)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _verifier_for(self, oidc: OidcTable, client: _ProviderClient) -> "JWTVerifier | None":
        async with self._discovering:
            if self._verifier and self._verifier[0] == oidc:
                return self._verifier[1]
            if time.monotonic() - self._failed_at < RETRY_SECONDS:
                return None
            try:
                jwks_uri = oidc.jwks_uri or await _discover_jwks_uri(oidc.issuer, client)
            except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                self._failed_at = time.monotonic()
                client.note_outage(f"Reading the metadata of {oidc.issuer} failed: {str(error) or repr(error)}")
                return None
            import_fastmcp()
            await asyncio.to_thread(import_module, "fastmcp.server.auth.providers.jwt")  # it loads slowly
            from fastmcp.server.auth.providers.jwt import JWTVerifier

            verifier = JWTVerifier(
                jwks_uri=jwks_uri,
                issuer=oidc.issuer,
                audience=oidc.audience,
                algorithm=oidc.algorithm,
                http_client=client,
                jwks_refresh_interval=RETRY_SECONDS,
            )
            self._verifier = oidc, verifier
            return verifier


def resource_metadata(oidc: OidcTable, resource: str) -> Json:
    """RFC 9728. The SDK's route has one fixed URL, where this server may have several names."""
    metadata: Json = {
        "resource": resource,
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    }
    if oidc.scopes:
        metadata["scopes_supported"] = oidc.scopes
    return metadata


def check_groups(config: Config, catalog: Catalog) -> None:
    if config.oidc is None:
        return
    for name, group in config.oidc.groups.items():
        try:
            parse(group.expose or "", catalog, strict=True).check()
        except ExposureError as error:
            raise ConfigError(f"{config.path}: [mcp.oidc.groups] row '{name}': {error}") from None


async def _discover_jwks_uri(issuer: str, client: httpx2.AsyncClient) -> str:
    parts = urlsplit(issuer.rstrip("/"))
    openid = f"{parts.geturl()}/.well-known/openid-configuration"
    oauth = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}"
    response = await client.request("GET", openid)
    if response.status_code == httpx2.codes.NOT_FOUND:
        response = await client.request("GET", oauth)
    match response.raise_for_status().json():
        case {"issuer": stated} if stated != issuer:
            raise ValueError(f"the provider calls itself {stated!r}. Write exactly that as `issuer` in [mcp.oidc]")
        case {"jwks_uri": str(jwks_uri)}:
            return check_provider_url(jwks_uri)
    raise ValueError("it has no `jwks_uri`. Set that in [mcp.oidc]")


def owner_in(claims: Json, oidc: OidcTable) -> str:
    """Raises HttpError."""
    owner = _claim(claims, oidc.owner_claim)
    if type(owner) is int:
        owner = str(owner)
    if not isinstance(owner, str) or not is_owner_name(owner):
        raise HttpError(
            403,
            f"The access token names no owner: its claim `{oidc.owner_claim}` must be 1 to {LONGEST_OWNER} printable "
            "characters. Have the provider add it, or change `owner_claim` in [mcp.oidc].",
        )
    if oidc.owner_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise HttpError(403, "The access token's email address is not verified. Verify it with the provider.")
    return owner


def _principal_of(claims: Json, grant: TokenGrant, server: Exposure) -> Principal:
    oidc = grant.oidc
    owner = owner_in(claims, oidc)
    groups = _groups_of(claims, oidc)
    viewer = signed_in_viewer(
        owner, granted_operator=any(group.operator for group in groups), narrowing=_narrowing(groups, server)
    )
    subject = f"{TOKEN_PREFIX}{claims.get('sub', owner)}"
    # A refreshed token keeps its sessions, unless its rights have changed.
    digest = sha256(ascii((oidc.issuer, subject, viewer)).encode()).hexdigest()
    return Principal(subject, TOKEN_PREFIX + digest, digest, viewer, grant)


def _claim(claims: Json, name: str) -> Any:
    """By its whole name, which may be a URL, or else by a dotted path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    value: Any = claims
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _groups_of(claims: Json, oidc: OidcTable) -> list[Group]:
    if not oidc.groups:
        return [Group()]
    claimed = _claim(claims, oidc.groups_claim)
    if claimed is None and _has_too_many_groups(claims, oidc.groups_claim):
        raise HttpError(
            403,
            f"The access token has no `{oidc.groups_claim}`, because you are in too many groups for a token. "
            "Ask the operator to have the provider send only those assigned to the application, or app roles with "
            '`groups_claim = "roles"` in [mcp.oidc].',
        )
    if isinstance(claimed, str):
        claimed = claimed.split() if oidc.groups_claim in ("scope", "scp") else [claimed]
    names = [str(name) for name in claimed] if isinstance(claimed, list) else []
    listed = [group for name, group in oidc.groups.items() if name in names]
    return listed or [oidc.groups.get(_NO_LISTED_GROUP, Group(expose=""))]


def _has_too_many_groups(claims: Json, name: str) -> bool:
    """Entra then leaves them all out, and the row for no listed group may be wider than theirs."""
    elsewhere = claims.get("_claim_names")
    if isinstance(elsewhere, dict) and name in elsewhere:
        return True
    return name == "groups" and claims.get("hasgroups") in (True, "true")


def _narrowing(groups: list[Group], server: Exposure) -> Exposure:
    """What the groups add is joined. What any of them takes away stays away."""
    read_only = any(group.read_only for group in groups)
    selections = [group.expose for group in groups if group.expose is not None]
    if not selections:
        return Exposure(read_only=read_only)
    if len(selections) == len(groups):
        return Exposure(",".join(selections), read_only=read_only)
    return Exposure(",".join([server.selection or "", *selections]), server.profile, read_only=read_only)
