"""Who has signed in to which server, and the links that lead a person to do so."""

import hashlib
import json
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcp_server.config import Config
from mcp_server.config.own_login import OwnLogin
from mcp_server.gateway.sources import LINK_MINUTES
from mcp_server.messages import Json
from mcp_server.upstream.auth.own.vault import Vault
from slots.call import Services
from slots.store.logins import LOGIN, LoginRow

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

PAGES_PATH = "/logins"
_CLIENT = "client"
_NO_OWNER = ""


@dataclass(frozen=True, repr=False)
class Link:
    """A link that has been neither used nor outlived."""

    owner: str
    server: str
    challenge: Json
    """The `status` and `header` with which the server asked for sign-in."""
    row: LoginRow


class TokenStore:
    """The SDK's `OAuthStore`, for one owner and server."""

    def __init__(self, vault: Vault, owner: str, server: str) -> None:
        self._vault, self._owner, self._server = vault, owner, server

    async def get(self, key: "StoreKey", /) -> str | None:
        return await self._vault.get(self._owner, self._server, _name_for(key.kind, str(key)))

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        name = _name_for(key.kind, str(key))
        return await self._vault.swap(self._owner, self._server, name, expected, value, ttl)


class OwnLogins:
    """A server is named by its entry's key in the config. Its methods raise StoreError."""

    def __init__(self, config: Config, services: Services, *, is_served: bool) -> None:
        self.vault = Vault(config, services, is_served=is_served)
        self.base_url = ""
        """Where people's browsers reach this Ariel. It is set once that listens."""

    async def of(self, owners: Collection[str]) -> dict[tuple[str, str], OwnLogin]:
        """By owner and server."""
        return {(row.owner, row.server): self._login(row) for row in await self.vault.of_owners(owners, LOGIN)}

    async def get(self, owner: str, server: str) -> OwnLogin | None:
        value = await self.vault.get(owner, server, LOGIN)
        if value is None:
            return None
        return self._login(LoginRow(owner, server, LOGIN, value))

    async def owners_at(self, server: str) -> list[str]:
        return await self.vault.owners_at(server, LOGIN)

    async def save(
        self, owner: str, server: str, target: str, *, values: Mapping[str, str] | None = None, issuer: str = ""
    ) -> None:
        record = {"id": secrets.token_hex(8), "target": target, "values": dict(values or {}), "issuer": issuer}
        await self.vault.put(LoginRow(owner, server, LOGIN, json.dumps(record)))

    def tokens(self, owner: str, server: str) -> TokenStore:
        return TokenStore(self.vault, owner, server)

    async def issuer_of(self, server: str, client_id: str) -> str:
        """The authorization server that first accepted this client, for anyone. Empty if none has."""
        return await self.vault.get(_NO_OWNER, server, _name_for(_CLIENT, client_id)) or ""

    async def bind_client(self, server: str, client_id: str, issuer: str) -> None:
        await self.vault.put(LoginRow(_NO_OWNER, server, _name_for(_CLIENT, client_id), issuer))

    async def new_link(self, owner: str, server: str, challenge: Json) -> str:
        token = secrets.token_hex(16)
        row = LoginRow(owner, server, _name_for("link", token), json.dumps(challenge))
        await self.vault.put(row, LINK_MINUTES * 60)
        return f"{self.base_url}{PAGES_PATH}/link/{token}"

    async def find_link(self, token: str) -> Link | None:
        row = await self.vault.find(_name_for("link", token))
        if row is None:
            return None
        return Link(row.owner, row.server, json.loads(row.value), row)

    async def use_up(self, link: Link) -> bool:
        """True for one caller alone, on any replica."""
        return await self.vault.swap(link.owner, link.server, link.row.name, link.row.value, None)

    def _login(self, row: LoginRow) -> OwnLogin:
        record = json.loads(row.value)
        tokens = None if record["values"] else self.tokens(row.owner, row.server)
        return OwnLogin(record["id"], record["target"], record["values"], record["issuer"], tokens)


def _name_for(kind: str, text: str) -> str:
    return f"{kind}/{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
