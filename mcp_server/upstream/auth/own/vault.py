"""The store's table of logins, decrypted and off the event loop."""

import asyncio
import logging
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mcp_server.config import Config
from mcp_server.upstream.auth.own.cipher import Cipher, load_cipher
from slots.call import Services
from slots.errors import StoreError
from slots.store.logins import LoginRow, LoginRows, login_rows

logger = logging.getLogger(__name__)
T = TypeVar("T")
_WAIT_SECONDS = 20


class OtherKeyError(StoreError):
    """The rows were written with another key than this process has."""

    def __init__(self) -> None:
        super().__init__(
            "The logins in the database are encrypted with another key than this Ariel has, so it neither "
            "reads nor changes them. The operator must give every replica and command the same ARIEL_LOGIN_KEY. "
            "If that key is lost, `ariel logout NAME --everyone` clears them. `ariel doctor` lists the names."
        )


class Vault:
    """Values by owner, server and name. All rows have one key. Its methods raise StoreError."""

    def __init__(self, config: Config, services: Services, *, is_served: bool) -> None:
        """A server logs each new failure. A command shows its own."""
        self._config, self._services = config, services
        # Threads of its own: neither slow tools nor a write that waits for its lock may delay a call's look-up.
        self._readers = ThreadPoolExecutor(4, "ariel-logins")
        self._writer = ThreadPoolExecutor(1, "ariel-logins-writer")
        self._cipher: Cipher | None = None
        self._is_served, self._logged = is_served, ""
        self.has_other_key = False
        """Whether the latest `check_key` found rows of another key."""

    def exists(self) -> bool:
        """Whether there is a store. It blocks."""
        return self._services.store.exists()

    async def cipher(self) -> Cipher:
        """The key is made now, if there is none and no row needs another."""
        return self._cipher or await self._run(self._writing_key, writes=True)

    async def get(self, owner: str, server: str, name: str) -> str | None:
        return await self._run(lambda rows: self._value_of(rows.get(owner, server, name)))

    async def find(self, name: str) -> LoginRow | None:
        found = await self._run(lambda rows: self._opened([rows.find(name)]))
        return found[0] if found else None

    async def of_owners(self, owners: Collection[str], name: str) -> list[LoginRow]:
        return await self._run(lambda rows: self._opened(rows.of_owners(owners, name)))

    async def owners_at(self, server: str, name: str) -> list[str]:
        """It needs no key."""
        return await self._run(lambda rows: [row.owner for row in rows.of_server(server, name)])

    async def servers(self) -> list[str]:
        """Those that have lasting rows. It needs no key."""
        return await self._run(LoginRows.servers)

    async def put(self, row: LoginRow, seconds: float | None = None) -> None:
        await self._run(lambda rows: self._put(rows, row, seconds), writes=True)

    async def swap(
        self, owner: str, server: str, name: str, expected: str | None, value: str | None, seconds: float | None = None
    ) -> bool:
        """Store `value` if the row has `expected`, and give whether it had. None stands for no row."""

        def swap(rows: LoginRows) -> bool:
            if self._value_of(rows.get(owner, server, name)) != expected:
                return False
            if value is None:
                rows.remove(owner, server, name)
            else:
                self._put(rows, LoginRow(owner, server, name, value), seconds)
            return True

        return await self._run(swap, writes=True)

    async def remove_owner(self, owner: str, server: str) -> None:
        await self._run(lambda rows: rows.remove_owner(owner, server), writes=True)

    async def remove_server(self, server: str) -> None:
        await self._run(lambda rows: rows.remove_server(server), writes=True)

    async def tidy(self) -> None:
        """Remove what has expired, and check the key against the rest."""
        if await self._run(LoginRows.has_expired_rows):
            await self._run(LoginRows.remove_expired_rows, writes=True)
        await self.check_key()

    async def check_key(self) -> None:
        try:
            await self._run(lambda rows: self._value_of(rows.oldest()))
        except OtherKeyError:
            self.has_other_key = True
            raise
        self.has_other_key = False

    async def _run(self, work: Callable[[LoginRows], T], *, writes: bool = False) -> T:
        def in_transaction() -> T:
            with login_rows(self._services.store, self._services.clock(), writes=writes) as rows:
                return work(rows)

        threads = self._writer if writes else self._readers
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(threads, in_transaction)
        except TimeoutError:
            raise StoreError(f"The database gave no answer in {_WAIT_SECONDS} s. Try again.") from None
        except StoreError as error:
            if self._is_served and str(error) != self._logged:
                self._logged = str(error)
                logger.warning("People's logins cannot be used. %s", error)
            raise

    def _put(self, rows: LoginRows, row: LoginRow, seconds: float | None) -> None:
        sealed = self._writing_key(rows).seal(row.value, row.owner, row.server, row.name)
        rows.put(row._replace(value=sealed), seconds)

    def _opened(self, found: Collection[LoginRow | None]) -> list[LoginRow]:
        opened = []
        for row in found:
            value = self._value_of(row)
            if row and value is not None:
                opened.append(row._replace(value=value))
        return opened

    def _value_of(self, row: LoginRow | None) -> str | None:
        """A damaged row counts as none, and the next sign-in replaces it."""
        if row is None:
            return None
        return self._key_of(row).open(row.value, row.owner, row.server, row.name)

    def _key_of(self, row: LoginRow) -> Cipher:
        self._cipher = self._cipher or load_cipher(self._config, create=False)
        if self._cipher is None or not self._cipher.is_key_of(row.value):
            raise OtherKeyError
        return self._cipher

    def _writing_key(self, rows: LoginRows) -> Cipher:
        oldest = rows.oldest()
        if oldest:
            return self._key_of(oldest)
        self._cipher = self._cipher or load_cipher(self._config, create=True)
        assert self._cipher
        return self._cipher
