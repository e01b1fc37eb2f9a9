"""Authenticating a request by its API key or its access token, and noticing when either stops being valid."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request

from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import signed_in_viewer
from mcp_server.http.principal import Principal
from mcp_server.http.responses import HttpError, Unauthorized, invalid_key, missing_key, unavailable
from mcp_server.http.token_auth import TOKEN_PREFIX, TokenVerifier, check_groups
from slots.call import Services
from slots.errors import ToolError
from slots.store.keys import Key, Keys, hash_of, is_usable, moment
from tiers import Catalog, Exposure, ExposureError, parse

_KEY_PREFIX = "ariel_"
logger = logging.getLogger(__name__)
_LOOKUP_SECONDS = 10
_LAST_USED_SECONDS = 60

Refusals = dict[str, Callable[[], HttpError]]
"""By `Principal.client_id`, what makes the answer to a request that is still open under it."""


class Authenticator:
    """Finds a request's principal by its API key or its access token."""

    def __init__(self, gateway: Gateway) -> None:
        check_groups(gateway.config, gateway.inventory.catalog)
        self._gateway = gateway
        self.keys = KeyVerifier(gateway.services)
        self.tokens = TokenVerifier()
        self._checked_surfaces: WeakKeyDictionary[Catalog, set[Exposure]] = WeakKeyDictionary()

    async def authenticate(self, request: Request) -> Principal:
        config = self._gateway.config
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        presented = presented.strip()
        if scheme.lower() != "bearer" or not presented:
            raise missing_key(tokens_accepted=config.oidc is not None)
        if config.oidc is None or presented.startswith(_KEY_PREFIX):
            principal = await self.keys.verify(presented)
        else:
            principal = await self.tokens.verify(presented, config.oidc, config.exposure)
        # By this the SDK ties a session, or a question to the user, to the principal.
        access = AccessToken(token=principal.state_key, client_id=principal.client_id, scopes=[])
        request.scope["user"] = AuthenticatedUser(access)
        return principal

    def check_surface(self, principal: Principal) -> None:
        """Refuse a principal whose own selection names a tier or preset that has left, or removes nothing."""
        catalog = self._gateway.inventory.catalog
        narrowing = principal.viewer.narrowing
        checked = self._checked_surfaces.setdefault(catalog, set())
        if narrowing is None or narrowing in checked:
            return
        try:
            parse(narrowing.selection or "", catalog, strict=True).check()
        except ExposureError as error:
            if principal.token:
                whose = "this token's groups"
                fix = "Ask the operator to mend [mcp.oidc.groups]."
            else:
                whose = f"key {principal.id}"
                fix = "Ask the operator to edit the key."
            # Not the error's hint, which would name tiers that this caller may not see.
            raise HttpError(403, f"The surface of {whose} no longer resolves. {error.problem} {fix}") from None
        checked.add(narrowing)

    async def revoked(self, client_ids: Collection[str]) -> Refusals:
        """Those whose key was revoked, has expired or has new rights. Raises HttpError while the store is down."""
        of_keys = [client_id for client_id in client_ids if not client_id.startswith(TOKEN_PREFIX)]
        hashes = {client_id: client_id.partition(":")[0] for client_id in of_keys}
        if not hashes:
            return {}
        live = await self.keys.live(hashes.values())
        now = self._gateway.services.clock()
        refusals: Refusals = {}
        for client_id, hashed in hashes.items():
            key = live.get(hashed)
            if key is None:
                refusals[client_id] = invalid_key
            elif key.has_expired(now):
                refusals[client_id] = partial(_expired_key, key)
            elif _client_id(key) != client_id:
                refusals[client_id] = _edited_key
        return refusals

    def has_expired(self, principal: Principal) -> bool:
        token = principal.token
        return token is not None and (token.expires < time.time() or token.oidc != self._gateway.config.oidc)

    async def close(self) -> None:
        self.keys.close()
        await self.tokens.close()


def _client_id(key: Key) -> str:
    """It changes with the key's rights, so that nothing opened under other rights answers to the key."""
    rights = repr((key.operator, key.surface, key.project))
    return f"{key.hash}:{hashlib.sha256(rights.encode()).hexdigest()}"


def _expired_key(key: Key) -> Unauthorized:
    problem = f"The API key {key.id} expired at {moment(key.expires)}."
    return Unauthorized(f"{problem} Ask the server's operator to extend it, or for a new one.")


def _edited_key() -> HttpError:
    problem = "The API key's rights were changed during this request. It may or may not have been done."
    return HttpError(409, f"{problem} Connect again.")


@dataclass
class _Lookup:
    hashes: set[str] = field(default_factory=set)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    found: dict[str, Key] | None = None


class KeyVerifier:
    """Checks keys against the store. Nothing is cached, so a revocation or an edit holds at once on every replica.

    Requests that arrive during one query share the next, so the cost per request falls as load rises.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        # Threads of its own: slow tools must not delay a key check. One is used at a time, unless a query hangs.
        self._readers = ThreadPoolExecutor(4, "ariel-keys")
        self._writer = ThreadPoolExecutor(1, "ariel-keys-used")
        self._next: _Lookup | None = None
        self._querying: asyncio.Task[None] | None = None
        self._marked: dict[str, float] = {}
        self._down = False

    async def verify(self, presented: str) -> Principal:
        hashed = hash_of(presented)
        if not hashed:
            raise invalid_key()
        key = (await self.live([hashed])).get(hashed)
        if key is None:
            raise invalid_key()
        now = self._services.clock()
        if key.has_expired(now):
            raise _expired_key(key)
        if key.surface is None:
            problem = f"The surface of key {key.id} no longer resolves. It is damaged, or from a newer Ariel."
            raise HttpError(403, f"{problem} Ask for a new key.")
        if now - self._marked.get(key.hash, key.last_used or 0) >= _LAST_USED_SECONDS:
            self._marked[key.hash] = now
            self._writer.submit(self._mark_used, key.hash, now)
        viewer = signed_in_viewer(key.owner, granted_operator=key.operator, narrowing=key.surface)
        return Principal(key.id, _client_id(key), presented, viewer, project=key.project)

    async def live(self, hashes: Collection[str]) -> dict[str, Key]:
        """At least the unrevoked ones of these keys, as read after this call. Refuses while the store is down."""
        lookup = self._next = self._next or _Lookup()
        lookup.hashes.update(hashes)
        if self._querying is None or self._querying.done():
            self._querying = asyncio.create_task(self._query())
        await lookup.done.wait()
        if lookup.found is None:
            # The cause names hosts and paths, and this caller has shown no key yet.
            raise unavailable("The database is unavailable, so nothing was done. Try again shortly.")
        return lookup.found

    async def warn_if_empty(self) -> None:
        try:
            keys = await asyncio.get_running_loop().run_in_executor(self._readers, lambda: self._keys().list())
        except ToolError as error:
            self._note_outage(str(error))
            return
        now = self._services.clock()
        if not any(is_usable(key, now) for key in keys):
            logger.warning("No key can connect yet. Make one with `ariel keys create USER`.")

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)
        self._writer.shutdown(wait=not self._down, cancel_futures=self._down)

    def _keys(self) -> Keys:
        return Keys(self._services.store)

    def _read(self, hashes: Collection[str]) -> dict[str, Key]:
        return self._keys().live(hashes)

    async def _query(self) -> None:
        while lookup := self._next:
            self._next = None
            try:
                async with asyncio.timeout(_LOOKUP_SECONDS):
                    loop = asyncio.get_running_loop()
                    lookup.found = await loop.run_in_executor(self._readers, self._read, lookup.hashes)
            except TimeoutError:
                self._note_outage(f"The database gave no answer in {_LOOKUP_SECONDS} s.")
            except ToolError as error:
                self._note_outage(str(error))
            except Exception:
                logger.exception("Looking up keys failed")
            else:
                if self._down:
                    logger.info("The database is back.")
                self._down = False
            finally:
                lookup.done.set()

    def _note_outage(self, cause: str) -> None:
        if not self._down:
            logger.warning("Requests get 503 until the database answers. %s", cause)
        self._down = True

    def _mark_used(self, hashed: str, now: float) -> None:
        with suppress(ToolError):  # a full disk must not lock readers out, and the key's next minute tries again
            self._keys().mark_used({hashed: now})
