"""One person's way through OAuth: in a browser that any replica may serve, or at an operator's command."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from mcp.client.oauth import OAuthError

from mcp_server.config.launch import Launch
from mcp_server.config.oidc import is_loopback
from mcp_server.config.own_login import OwnLogin
from mcp_server.messages import Json
from mcp_server.upstream.auth.login import RecordingSteps, challenge_from
from mcp_server.upstream.auth.oauth import OwnOAuthClient
from mcp_server.upstream.auth.own.logins import OwnLogins
from mcp_server.upstream.transports.transport import CredentialsError, UpstreamError


class OwnFlow:
    """Its methods raise UpstreamError or StoreError. A sign-in that fails leaves an earlier login as it was."""

    def __init__(self, logins: OwnLogins, owner: str, launch: Launch) -> None:
        self._logins, self._owner, self._launch = logins, owner, launch
        self._client_id = launch.oauth.client_id if launch.oauth else ""
        self._steps = RecordingSteps()

    async def begin(self, callback: str, browser: str, challenge: Json) -> str:
        """The provider's address. It sends the person back to `callback`, where only this browser can finish."""
        address = urlsplit(callback)
        if address.scheme != "https" and not is_loopback(address.hostname or ""):
            raise CredentialsError("cannot be signed in to over plain HTTP. Ariel's `public_url` must be https://")
        client = await self._client(callback)
        with client.translating_errors():
            auth = await client.auth()
            request = await auth.start_authorization(challenge_from(challenge, self._launch), session_id=browser)
        return request.url

    async def finish(self, callback: str, browser: str, returned_to: str) -> None:
        client = await self._client(callback)
        with client.translating_errors():
            auth = await client.auth()
            result = await auth.finish_authorization(returned_to, session_id=browser)
        if not result.repeated:
            await self._save(client)

    async def log_in_here(self, show: Callable[[str, str], None], timeout: float, challenge: Json) -> tuple[str, ...]:
        """With a browser that returns to this process. Gives the scopes that were granted."""
        await self._logins.vault.cipher()  # a key that cannot be used is better found before the browser opens
        client = await self._client(None)
        with client.translating_errors():
            auth = await client.auth()
            await self._steps.authorize(auth, challenge_from(challenge, self._launch), show, timeout)
            await self._save(client)
            return (await auth.status()).scopes

    async def _client(self, callback: str | None) -> OwnOAuthClient:
        server = self._launch.name
        issuer = await self._logins.issuer_of(server, self._client_id) if self._client_id else ""
        login = OwnLogin(issuer=issuer, tokens=self._logins.tokens(self._owner, server))
        return OwnOAuthClient(replace(self._launch, own_login=login), self._steps, callback)

    async def _save(self, client: OwnOAuthClient) -> None:
        server, issuer = self._launch.name, client.binding.get("issuer", "")
        if issuer:
            await self._logins.bind_client(server, self._client_id, issuer)
        await self._logins.save(self._owner, server, self._launch.target, issuer=issuer)


async def sign_out(logins: OwnLogins, owner: str, server: str, launch: Launch | None) -> bool | None:
    """Whether the provider revoked the tokens, or None if there was no login. It is forgotten either way.

    `launch` is None for a server that is no longer configured. Raises StoreError.
    """
    login = await logins.get(owner, server)
    revoked = None if login is None else False
    if login and login.tokens and launch and launch.url:
        with suppress(UpstreamError, OAuthError):
            auth = await OwnOAuthClient(replace(launch, own_login=login)).auth()
            revoked = await auth.delete_tokens(revoke=True)
    await logins.vault.remove_owner(owner, server)
    return revoked
