"""Learning whose browser this is from the provider in `[mcp.oidc]`: OpenID Connect's code flow, with PKCE."""

import asyncio
import base64
import hashlib
import secrets
import time
from contextlib import suppress
from urllib.parse import quote_plus

import httpx2
import jwt

from mcp_server.config import Config
from mcp_server.config.lookups import Lookups
from mcp_server.config.oidc import OidcTable, check_provider_url
from mcp_server.config.variables import EntryError, Variables
from mcp_server.http.responses import HttpError, Unauthorized
from mcp_server.http.token_auth import TokenVerifier, owner_in
from mcp_server.messages import Json
from mcp_server.web.own_logins.visit import Refusal

_FETCH_SECONDS, _METADATA_SECONDS, _CLOCK_SKEW_SECONDS = 10, 600, 60
_AT_ONCE = 8
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_FAILED = "The identity provider did not say who you are"


class IdentityProvider:
    """Its methods raise Refusal. Anyone can reach them, so only a few requests to the provider run at once."""

    def __init__(self, config: Config, oidc: OidcTable, tokens: TokenVerifier, redirect_uri: str) -> None:
        self.oidc, self._config, self._tokens = oidc, config, tokens
        self._client = {"client_id": oidc.client_id, "redirect_uri": redirect_uri}
        addresses = [audience for audience in oidc.audience if audience.startswith(("https://", "http://"))]
        if addresses:
            self._client["resource"] = addresses[0]
        self._metadata: Json = {}
        self._read_at = 0.0
        self._secret: str | None = None
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def begin(self) -> tuple[str, Json]:
        """The address for the browser, and the secrets that `owner` needs when it returns."""
        attempt = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "verifier")}
        challenge = base64.urlsafe_b64encode(hashlib.sha256(attempt["verifier"].encode()).digest())
        query = self._client | {
            "response_type": "code",
            "scope": " ".join(self._scopes()),
            "state": attempt["state"],
            "nonce": attempt["nonce"],
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        address = httpx2.URL(await self._endpoint("authorization_endpoint"))
        return str(address.copy_merge_params(query)), attempt

    async def owner(self, attempt: Json, returned: Json) -> str:
        """`returned` is the query with which the browser came back."""
        if returned.get("iss", self.oidc.issuer) != self.oidc.issuer:
            raise Refusal(403, _FAILED, "The answer is from another provider. Open the link again.")
        if "code" not in returned:
            raise Refusal(403, _FAILED, f"It answered `{returned.get('error', '')[:80]}`. Open the link again.")
        tokens = await self._exchange(returned["code"], attempt["verifier"])
        claims = await self._id_claims(tokens, attempt["nonce"])
        try:
            # Calls go by the access token, and at Entra an ID token has another `sub`.
            with suppress(Unauthorized):
                access = str(tokens.get("access_token"))
                principal = await self._tokens.verify(access, self.oidc, self._config.exposure)
                return str(principal.viewer.owner)
            return owner_in(claims, self.oidc)
        except HttpError as error:
            raise Refusal(error.status, _FAILED, str(error)) from None

    def _scopes(self) -> list[str]:
        for_claim = {"sub": "openid", "email": "email"}.get(self.oidc.owner_claim, "profile")
        wanted = dict.fromkeys(["openid", for_claim, *self.oidc.scopes])
        return [scope for scope in wanted if scope != "offline_access"]

    async def _exchange(self, code: str, verifier: str) -> Json:
        address = await self._endpoint("token_endpoint")
        form = self._client | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        if self._secret is None:
            self._secret = await asyncio.to_thread(self._read_secret)
        if not self._secret:
            return await self._fetch(address, form)
        if "client_secret_basic" in self._metadata.get("token_endpoint_auth_methods_supported", "client_secret_basic"):
            return await self._fetch(address, form, (quote_plus(self.oidc.client_id), quote_plus(self._secret)))
        return await self._fetch(address, form | {"client_secret": self._secret})

    async def _id_claims(self, tokens: Json, nonce: str) -> Json:
        oidc, token = self.oidc, str(tokens.get("id_token"))
        published = await self._fetch(oidc.jwks_uri or await self._endpoint("jwks_uri"))
        try:
            header = jwt.get_unverified_header(token)
            keys = jwt.PyJWKSet.from_dict(published)
            key = keys[header["kid"]] if "kid" in header else keys.keys[0]
            claims: Json = jwt.decode(
                token,
                key.key,
                _ALGORITHMS,
                audience=oidc.client_id,
                issuer=oidc.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except (jwt.PyJWTError, KeyError, TypeError, ValueError) as error:
            raise Refusal(403, _FAILED, f"Its ID token is not valid: {error}. Tell the operator.") from None
        if claims.get("nonce") != nonce or claims.get("azp", oidc.client_id) != oidc.client_id:
            raise Refusal(403, _FAILED, "Its ID token is for another sign-in. Open the link again.")
        return claims

    async def _endpoint(self, name: str) -> str:
        if not self._metadata or time.monotonic() > self._read_at + _METADATA_SECONDS:
            self._metadata = await self._fetch(f"{self.oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
            self._read_at = time.monotonic()
        try:
            return check_provider_url(str(self._metadata.get(name)))
        except ValueError:
            raise Refusal(502, _FAILED, f"Its metadata has no https:// `{name}`. Tell the operator.") from None

    async def _fetch(self, url: str, form: Json | None = None, login: tuple[str, str] | None = None) -> Json:
        if self._turns.locked():
            raise Refusal(503, "Too many people are signing in", "Try again in a moment.")
        try:
            async with self._turns:
                client = await asyncio.to_thread(httpx2.AsyncClient)  # it loads certificates
                async with client, asyncio.timeout(_FETCH_SECONDS):
                    response = await client.request("POST" if form else "GET", url, data=form, auth=login)
            answer = dict(response.json())
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, TypeError, ValueError):
            raise Refusal(502, _FAILED, "It cannot be reached, or gave no usable answer. Try again later.") from None
        if not response.is_success:
            code = str(answer.get("error", response.status_code))[:80]
            fix = "If that happens again, the operator should check `client_id` and `client_secret` in [mcp.oidc]."
            raise Refusal(502, _FAILED, f"It answered `{code}`. {fix}")
        return answer

    def _read_secret(self) -> str:
        config = self._config
        environment, folder = config.environment, config.expected_path.parent
        lookups = Lookups(config.settings.data_dir, environment, folder)
        variables = Variables(environment.variables, environment, folder, environment.cwd, None, lookups)
        try:
            return variables.expand(self.oidc.client_secret)
        except EntryError as error:
            raise Refusal(500, _FAILED, f"The `client_secret` in [mcp.oidc] cannot be used: {error}.") from None
