"""Where real providers need other requests than the SDK sends.

They are known by the shape of their addresses, which is the same in every national cloud.
"""

import base64
import re
import secrets
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    RegisteredClient,
    StepContext,
    Tokens,
)

from mcp_server.config.entry import OAuthTable

_OFFLINE = "offline_access"
_ASSERTION_SECONDS = 300
_ENTRA_ISSUER = re.compile(r"(?P<tenant>\w+://[^/]+/[^/]+)/v2\.0/?")
_ENTRA_CODE = re.compile(r"AADSTS\d{1,10}")
_GOOGLE_PATHS = ("/o/oauth2/v2/auth", "/o/oauth2/auth")


class ProviderSteps(OAuthSteps):
    """The SDK's steps, changed so that a login lasts at Google and at Entra."""

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        """Without `offline_access` there is no refresh token. Alone, it would replace the default scopes."""
        scopes = await super().select_scopes(ctx, discovery)
        is_offered = _OFFLINE in discovery.authorization_server.scopes_supported
        if scopes and is_offered and _OFFLINE not in scopes and not ctx.settings.grant:
            scopes.append(_OFFLINE)
        return scopes

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        params = _usual_params(discovery) | dict(ctx.settings.authorization_params) | params
        return await super().start_authorization(ctx, discovery, client, scopes, **params)

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        """Entra needs the scopes again, and as requested: it grants them under other names."""
        if _ENTRA_ISSUER.fullmatch(tokens.authorization_server.issuer) and tokens.requested_scopes:
            params["scope"] = " ".join(tokens.requested_scopes)
        try:
            return await super().refresh(ctx, tokens, **params)
        except OAuthError as error:
            code = _ENTRA_CODE.search(error.description or "")
            if code:
                error.args = (f"{error} ({code[0]})",)  # the SDK keeps the message for later calls
            raise


def _usual_params(discovery: Discovery) -> dict[str, str | None]:
    server = discovery.authorization_server
    if _ENTRA_ISSUER.fullmatch(server.issuer):
        return {"prompt": None}  # `consent` fails for anyone whose admin has consented for them
    if urlsplit(server.authorization_endpoint or "").path in _GOOGLE_PATHS:
        return {"access_type": "offline", "prompt": "consent"}  # a refresh token comes only with a consent
    return {}


async def assertion(table: OAuthTable, issuer: str) -> str:
    """RFC 7523's proof that the client holds its private key."""
    import jwt

    now = int(time.time())
    claims = {"iss": table.client_id, "sub": table.client_id, "aud": issuer, "jti": secrets.token_hex(16)}
    times = {"iat": now, "exp": now + _ASSERTION_SECONDS}
    entra = _ENTRA_ISSUER.fullmatch(issuer)
    if entra:
        claims["aud"], times["nbf"] = f"{entra['tenant']}/oauth2/v2.0/token", now
        if not table.certificate:
            raise OAuthError("Entra finds a key by its certificate. Put that, as PEM, in `oauth.certificate`")
    headers = _thumbprints(table.certificate) if table.certificate else None
    try:
        return jwt.encode(claims | times, table.private_key, table.algorithm, headers)
    except (jwt.PyJWTError, ValueError, TypeError):
        raise OAuthError(f"`oauth.private_key` is no PEM key for the `algorithm` {table.algorithm}") from None


def _thumbprints(pem: str) -> dict[str, str]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes

    try:
        certificate = x509.load_pem_x509_certificate(pem.encode())
    except ValueError:
        raise OAuthError('`oauth.certificate` is no PEM certificate. Give a file as "${file:cert.pem}"') from None
    digests = {"x5t": certificate.fingerprint(hashes.SHA1()), "x5t#S256": certificate.fingerprint(hashes.SHA256())}
    return {name: base64.urlsafe_b64encode(digest).decode().rstrip("=") for name, digest in digests.items()}
