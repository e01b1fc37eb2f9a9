"""An entry's `oauth` table as the SDK's OAuth client, and that client's errors in Ariel's terms.

The SDK refreshes under a lock in its store of tokens, which keeps processes from spending a refresh token twice.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthStore,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    client_credentials,
)

from mcp_server.config.entry import OAuthTable
from mcp_server.config.launch import Launch
from mcp_server.messages import Json
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.auth.login_key import LoginKey, LoginKeys
from mcp_server.upstream.auth.providers import ProviderSteps, assertion
from mcp_server.upstream.transports.network import new_client
from mcp_server.upstream.transports.transport import CredentialsError, SignInRequiredError

_REGISTERED_REDIRECT_URI = "http://127.0.0.1:0/callback"
"""A client that was registered by hand has one issuer, so its path need not name the issuer."""
_DESCRIPTION_SHOWN = 200
# The SDK's own sentences for these reasons advise Python arguments.
_CAUSES = {
    "insecure_server_url": "a token is never sent over plain HTTP, except on loopback. Use an https:// address",
    "issuer_not_listed": (
        "it does not name the authorization server that its `client_id` is registered with. "
        "If you trust the one that it does name, put that in `oauth.issuer`"
    ),
    "resource_mismatch": "its metadata is for another resource. If that is right, name it in `oauth.resource`",
    "pkce_not_advertised": (
        "its authorization server does not list PKCE. If it does support S256, set `oauth.assume_pkce_support = true`"
    ),
}


class OAuthClient(ABC):
    """What does not depend on where the tokens are kept."""

    def __init__(self, launch: Launch, steps: ProviderSteps | None = None) -> None:
        """`steps` are those of a new login, which a person watches."""
        self._launch, self._steps = launch, steps
        self._table = launch.oauth or OAuthTable()
        self._auth: UserAuth | None = None
        self.binding: Json = {}
        """The configured `client_id`, its `issuer`, and the revision of the `key`, once they are known."""

    async def access_token(self, rejected: str | None = None, response: httpx2.Response | None = None) -> str:
        """A valid token, refreshed if it expires soon or was `rejected` with `response`. It never asks a person."""
        with self.translating_errors():
            challenge = None if response is None else Challenge.from_response(response, self._launch.url)
            auth = await self.auth()
            return await auth.get_access_token(rejected_token=rejected, challenge=challenge)

    async def auth(self) -> UserAuth:
        if self._auth is None:
            settings = await self._settings()
            self._auth = self._auth or self._auth_with(settings)
        return self._auth

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthorizationRequiredError as error:
            raise SignInRequiredError(f"needs sign-in again: {self._cause(error)}") from None
        except OAuthError as error:
            # Only a login, which a person watches, shows the description: it might quote a refresh token.
            said = f" ({error.description[:_DESCRIPTION_SHOWN]})" if self._steps and error.description else ""
            failure = CredentialsError(self._launch.mask(f"cannot be signed in to: {self._cause(error)}{said}"))
            failure.retry_after = error.retry_after or 0
            raise failure from None

    @abstractmethod
    def _store(self) -> OAuthStore: ...

    @abstractmethod
    def _known_issuer(self) -> str | None: ...

    def _redirect_uri(self) -> str | None:
        return self._table.redirect_uri or (_REGISTERED_REDIRECT_URI if self._table.client_id else None)

    def _cause(self, error: OAuthError) -> str:
        return _cause(error)

    def _auth_with(self, settings: ServerSettings) -> UserAuth:
        try:
            app = OAuthApp(
                "Ariel",
                store=self._store(),
                client_metadata_url=self._table.client_metadata_url or None,
                server_settings={self._launch.url: settings},
                steps=self._steps or ProviderSteps(),
                http_client_factory=partial(new_client, self._launch),
            )
        except ValueError as error:
            raise _bad_table(error) from None
        return app.auth(self._launch.url, user_id="owner")  # the store is one owner's already

    async def _settings(self) -> ServerSettings:
        table, unattended = self._table, self._launch.grant == "client_credentials"
        if unattended and not (table.client_id and (table.client_secret or table.private_key)):
            raise _bad_table("the grant client_credentials needs a `client_id`, and a `client_secret` or `private_key`")
        if (table.client_secret or table.private_key) and not table.client_id:
            raise _bad_table("a `client_secret` or `private_key` needs its `client_id`")
        try:
            settings = ServerSettings(
                issuer=table.issuer or None,
                resource=table.resource or None,
                scopes=table.scopes or ([] if unattended else None),
                redirect_uri=self._redirect_uri(),
                allow_fixed_redirect_uri=bool(table.redirect_uri or table.client_id or table.client_metadata_url),
                assume_pkce_support=table.assume_pkce_support,
                authorization_params={name: value or None for name, value in table.authorization_params.items()},
                skip_issuer_metadata_validation=table.allow_issuer_mismatch,
            )
            if not table.client_id:
                return settings
            client = RegisteredClient(
                issuer=await self._issuer(settings),
                client_id=table.client_id,
                client_secret=table.client_secret or None,
                assertion_provider=partial(assertion, table) if table.private_key else None,
            )
            return replace(settings, client=client, grant=client_credentials if unattended else None)
        except ValueError as error:
            raise _bad_table(error) from None

    async def _issuer(self, settings: ServerSettings) -> str:
        """The first that accepts the client is recorded, so that the server cannot have its secret sent elsewhere."""
        known = self._known_issuer()
        issuer = self._table.issuer or known or (await self._auth_with(settings).discover()).authorization_server.issuer
        self.binding |= {"client_id": self._table.client_id, "issuer": issuer}
        return issuer


class FileOAuthClient(OAuthClient):
    """For a login in the data folder."""

    def __init__(self, launch: Launch, files: LoginFiles, steps: ProviderSteps | None = None) -> None:
        super().__init__(launch, steps)
        self._files = files
        self._key: LoginKey | None = None
        self._in_memory: InMemoryOAuthStore | None = None

    async def access_token(self, rejected: str | None = None, response: httpx2.Response | None = None) -> str:
        token = await super().access_token(rejected, response)
        if self._launch.grant == "client_credentials":
            record = self._files.read("login")
            if record | self.binding != record:
                with self.translating_errors():
                    await asyncio.to_thread(self._files.write, "login", record | self.binding)
        return token

    async def auth(self) -> UserAuth:
        if self._auth is None:
            self._files.create()
            try:
                self._key = await asyncio.to_thread(self._find_key)
            except CredentialsError:
                if self._launch.grant != "client_credentials" or self._steps:
                    raise
                self._in_memory = InMemoryOAuthStore()  # its token can be fetched again
            if self._key:
                self.binding["key"] = self._key.revision
        return await super().auth()

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            with super().translating_errors():
                yield
        except OSError as error:
            raise CredentialsError(f"cannot keep its login in {self._files.folder}: {error.strerror}") from None

    def _store(self) -> OAuthStore:
        revision, material = self._key or (None, None)
        return self._in_memory or FileOAuthStore(self._files.tokens_folder(revision), encryption_key=material)

    def _known_issuer(self) -> str | None:
        record = self._files.read("login")
        return record.get("issuer") if record.get("client_id") == self._table.client_id else None

    def _find_key(self) -> LoginKey | None:
        """A login that was made without a key goes on without one."""
        keys = LoginKeys(self._launch, self._files.data_dir, attended=self._steps is not None)
        record = self._files.read("login")
        if self._steps or not record:
            return keys.for_new_login()
        is_unattended = self._launch.grant == "client_credentials"
        if "key" not in record and (self._files.has_plain_tokens() or not is_unattended):
            return None
        try:
            return keys.of_revision(record.get("key", ""))
        except SignInRequiredError:
            if not is_unattended:
                raise
        return keys.for_new_login()


class OwnOAuthClient(OAuthClient):
    """For the person's own login that the launch carries."""

    def __init__(self, launch: Launch, steps: ProviderSteps | None = None, callback: str | None = None) -> None:
        """`callback` is where a browser returns to the gateway. Without one it returns to this machine's loopback."""
        super().__init__(launch, steps)
        assert launch.own_login and launch.own_login.tokens
        self._tokens, self._bound_issuer = launch.own_login.tokens, launch.own_login.issuer
        self._callback = callback

    def _store(self) -> OAuthStore:
        return self._tokens

    def _known_issuer(self) -> str | None:
        return self._bound_issuer

    def _redirect_uri(self) -> str | None:
        if self._callback is None:
            return super()._redirect_uri()
        if self._table.client_id or self._table.client_metadata_url:
            return self._callback
        return self._callback + "/{issuer_hash}"

    def _cause(self, error: OAuthError) -> str:
        if self._callback and isinstance(error, PreRegistrationRequiredError):
            fix = f"The operator must register one with the redirect URI {self._callback}, and set `oauth.client_id`"
            return f"{error.issuer} does not register clients by itself. {fix}"
        return _cause(error)


def client_for(launch: Launch, files: LoginFiles) -> OAuthClient:
    if launch.own_login:
        return OwnOAuthClient(launch)
    return FileOAuthClient(launch, files)


def _cause(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        redirect = "with the redirect URI http://127.0.0.1/callback on any port, or the one in `oauth.redirect_uri`"
        return f"{error.issuer} does not register clients by itself. Register one {redirect}, and set `oauth.client_id`"
    if error.reason == "issuer_mismatch":
        fix = "set `oauth.allow_issuer_mismatch = true`"
        return f"{error}. If that is right, as at Atlassian or multi-tenant Entra, {fix}"
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
        return f"{error}: {error.__cause__}"
    return _CAUSES.get(error.reason, str(error))


def _bad_table(cause: object) -> CredentialsError:
    return CredentialsError(f"has an `oauth` table that cannot be used: {cause}")
