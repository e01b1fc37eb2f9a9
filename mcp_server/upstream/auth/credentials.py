"""The credentials of one HTTP connection: the entry's headers, those that a command prints, and an OAuth token."""

import asyncio
import importlib
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import httpx2

from mcp_server.config.launch import Launch
from mcp_server.config.secrets import is_secret_name
from mcp_server.upstream.auth.headers_command import run_headers_command
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.transports.transport import CredentialsError, SignInRequiredError, UpstreamError
from slots.common.credentials import MASK

if TYPE_CHECKING:
    from mcp_server.upstream.auth.oauth import OAuthClient

_SHORTEST_SECRET, _SECRETS_KEPT = 8, 16


def has_own_authorization(launch: Launch) -> bool:
    """Then the entry's own credential is used, and OAuth is not."""
    return "authorization" in map(str.lower, launch.headers) or urlsplit(launch.url).username is not None


class Credentials:
    def __init__(self, launch: Launch, data_dir: Path) -> None:
        self._launch, self._files = launch, LoginFiles(launch, data_dir)
        self._login_id = self._stored_login_id()
        self._oauth: OAuthClient | None = None
        self._printed: dict[str, str] | None = None
        self._running_command = asyncio.Lock()
        self._command_failure: CredentialsError | None = None
        self._refresh_failure = ""
        self._secrets: deque[bytes] = deque(maxlen=_SECRETS_KEPT)
        self.latest: dict[str, str] = {}
        """What the latest request was sent with."""

    def login_changed(self) -> bool:
        """A session may belong to whoever opened it, so it must not outlast a login or logout."""
        return self._stored_login_id() != self._login_id

    async def headers(self) -> dict[str, str]:
        if self._launch.headers_command and self._printed is None:
            await self._run_command(None)
        headers = {name.lower(): value for name, value in self._launch.headers.items()} | (self._printed or {})
        if oauth := await self._oauth_client():
            headers["authorization"] = f"Bearer {await oauth.access_token()}"
            self._keep_secret(headers["authorization"])
        self.latest = headers
        return headers

    async def renew(self, sent: Mapping[str, str], response: httpx2.Response) -> bool:
        """Whether the server refused the credentials `sent`, and there are now others to try."""
        if response.status_code not in (401, 403) or "retry-after" in response.headers:
            return False
        if self._printed is not None:
            await self._run_command({name: sent.get(name, "") for name in self._printed})
            if not self._printed.items() <= sent.items():
                return True
        if response.status_code == 401 and (oauth := await self._oauth_client()):
            rejected = sent.get("authorization", "").removeprefix("Bearer ")
            self._refresh_failure = ""
            try:
                return await oauth.access_token(rejected, response) != rejected
            except SignInRequiredError as error:  # `refusal` words it, with what the server said
                self._refresh_failure = str(error).partition(": ")[2]
        return False

    async def refusal(self, response: httpx2.Response, reason: str) -> UpstreamError:
        """The error for a final 401 or 403. If a login can help, the challenge is kept for `ariel login`."""
        launch, challenge = self._launch, self.mask_error(response.headers.get("www-authenticate", ""))
        given = [f"`{key}`" for key in ("headers", "headers_command") if getattr(launch, key)]
        needs_scope = response.status_code == 403 and "insufficient_scope" in challenge
        offers_oauth = self._oauth or launch.oauth or "bearer" in challenge.lower()
        if launch.own_login and launch.own_login.values:
            if response.status_code == 401:
                return SignInRequiredError(f"refused the personal token: it {reason}")
            return UpstreamError(reason)
        if self._authorized_otherwise() or (given and not offers_oauth):
            return UpstreamError(f"{reason}. Check the credentials in its {' and '.join(given) or '`url`'}")
        if launch.grant == "client_credentials":
            return UpstreamError(f"{reason}. Check what its client may do, and the `scopes` in its `oauth`")
        if response.status_code == 403 and not needs_scope:
            return UpstreamError(reason)
        record = {"status": response.status_code, "header": challenge}
        is_own = launch.own_login and launch.own_login.id
        if not is_own and not record.items() <= self._files.read("challenge").items():
            with suppress(OSError):  # a login can usually do without it
                await asyncio.to_thread(self._files.write, "challenge", record)
        need = "sign-in with more scopes" if needs_scope else "sign-in again" if self._oauth else "sign-in"
        if self._refresh_failure and not needs_scope:
            reason += f". {self._refresh_failure}"
        return SignInRequiredError(f"needs {need}: it {reason}", record)

    def mask(self, message: bytes) -> bytes:
        """A server may repeat a token in any message: in an error, a result or a tool's description."""
        for secret in self._secrets:
            message = message.replace(secret, MASK.encode())
        return message

    def mask_error(self, text: str) -> str:
        """An error can also do without printed headers that are probably no secret."""
        for value in (self._printed or {}).values():
            if len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, MASK)
        return self._launch.mask(self.mask(text.encode(errors="replace")).decode())

    def _authorized_otherwise(self) -> bool:
        return has_own_authorization(self._launch) or "authorization" in (self._printed or {})

    def _stored_login_id(self) -> str | None:
        """A person's own login is part of the launch, so another one gets another connection anyway."""
        return None if self._launch.own_login else self._files.login_id()

    def _has_login(self) -> bool:
        if self._launch.own_login:
            return self._launch.own_login.tokens is not None
        return self._launch.grant == "client_credentials" or bool(self._files.login_id())

    async def _oauth_client(self) -> "OAuthClient | None":
        if self._authorized_otherwise() or not self._has_login():
            return None
        if self._oauth is None:
            # The SDK takes a second to import.
            module = await asyncio.to_thread(importlib.import_module, "mcp_server.upstream.auth.oauth")
            self._oauth = self._oauth or module.client_for(self._launch, self._files)
        return self._oauth

    async def _run_command(self, outdated: dict[str, str] | None) -> None:
        """Requests that wait for it together share one run, and its failure."""
        earlier_failure = self._command_failure
        async with self._running_command:
            if self._command_failure and self._command_failure is not earlier_failure:
                raise self._command_failure
            if self._printed != outdated:
                return
            try:
                self._printed = await run_headers_command(self._launch)
            except CredentialsError as error:
                self._command_failure = error
                raise
            for name, value in self._printed.items():
                if is_secret_name(name):
                    self._keep_secret(value)

    def _keep_secret(self, value: str) -> None:
        token = re.sub(r"^[A-Za-z]+ +", "", value).encode()  # without a scheme such as Bearer
        for form in (token, token.replace(b"/", rb"\/")):  # some JSON writers escape a slash
            if len(token) >= _SHORTEST_SECRET:
                with suppress(ValueError):
                    self._secrets.remove(form)
                self._secrets.appendleft(form)
