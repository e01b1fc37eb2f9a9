"""Making a login in the data folder, with a person at a browser, and ending it."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import httpx2
from mcp.client.oauth import (
    Challenge,
    Discovery,
    OAuthError,
    PendingAuthorization,
    RegisteredClient,
    StepContext,
    UserAuth,
    authorize_in_browser,
)

from mcp_server.config.launch import Launch
from mcp_server.messages import Json
from mcp_server.upstream.auth.changes import announce_change
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.auth.oauth import FileOAuthClient
from mcp_server.upstream.auth.providers import ProviderSteps
from mcp_server.upstream.transports.transport import CredentialsError, SignInRequiredError


class RecordingSteps(ProviderSteps):
    """The SDK offers a loopback address that redirects. A browser on another machine needs the real one."""

    pending: PendingAuthorization

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        self.pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        return self.pending

    async def authorize(
        self, auth: UserAuth, challenge: Challenge | None, show: Callable[[str, str], None], timeout: float
    ) -> None:
        async def open_url(_: str) -> None:
            show(self.pending.url, self.pending.redirect_uri)

        await authorize_in_browser(auth, challenge, open_url=open_url, timeout=timeout)


async def log_in(launch: Launch, data_dir: Path, show: Callable[[str, str], None], timeout: float) -> tuple[str, ...]:
    """The scopes that were granted. Raises UpstreamError, and then an earlier login stays as it was.

    `show` gets the authorization URL and the loopback address that waits for the redirect. It must not block.
    """
    files, steps = LoginFiles(launch, data_dir), RecordingSteps()
    files.read("login")  # refuses a newer format
    client = FileOAuthClient(launch, files, steps)
    with client.translating_errors():
        auth = await client.auth()
        if launch.grant == "client_credentials":
            await auth.refresh()
        else:
            await steps.authorize(auth, challenge_from(files.read("challenge"), launch), show, timeout)
        files.remove("challenge")
        files.write("login", client.binding | {"id": secrets.token_hex(8)})
        files.remove_other_tokens(client.binding.get("key"))
        announce_change(data_dir)
        return (await auth.status()).scopes


async def log_out(launch: Launch, data_dir: Path) -> bool | None:
    """Whether the tokens were revoked, or None if there were none. They are forgotten either way."""
    files = LoginFiles(launch, data_dir)
    files.read("login")  # refuses a newer format
    client, revoked = FileOAuthClient(launch, files), False if files.exists() else None
    if files.exists():
        with suppress(CredentialsError, SignInRequiredError, OAuthError):
            revoked = await (await client.auth()).delete_tokens(revoke=True)
    with client.translating_errors():
        files.remove_all()
    return revoked


def challenge_from(record: Json, launch: Launch) -> Challenge | None:
    """What a gateway was last told. Some servers challenge only a call, and a call may need more scopes."""
    header = str(record.get("header", "")).encode(errors="replace")
    response = httpx2.Response(record.get("status", 200), headers=[(b"www-authenticate", header)])
    return Challenge.from_response(response, launch.url)
