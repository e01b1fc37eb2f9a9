"""How a browser proves whose it is: with an API key, or at the identity provider."""

import asyncio
import secrets
from collections.abc import Iterable

from starlette.responses import Response

from mcp_server.assembly import AssembledGateway
from mcp_server.http.auth import Authenticator
from mcp_server.http.responses import Unauthorized
from mcp_server.upstream.auth.own.logins import PAGES_PATH, Link, OwnLogins
from mcp_server.web.own_logins.identity import IdentityProvider
from mcp_server.web.own_logins.key_rights import is_surely_widest, usable_keys, why_no_proof
from mcp_server.web.own_logins.visit import ATTEMPT, PROOF, Refusal, Visit
from slots.store.keys import hash_of

IDENTITY_PATH = "/identity"


class Proofs:
    """Each way ends at `then`, a path under the pages."""

    def __init__(self, gateway: AssembledGateway, logins: OwnLogins, auth: Authenticator) -> None:
        self._gateway, self._logins, self._auth = gateway, logins, auth
        self._provider: IdentityProvider | None = None

    async def owner_of(self, visit: Visit) -> str | None:
        """A proof by a key ends when that is revoked, expires, gets other rights, or is no longer the widest."""
        proof = await visit.sealed(PROOF)
        if proof is None:
            return None
        if "key" in proof and await self._auth.revoked([proof["key"]]):
            return None
        if "key" in proof and await self._why_no_proof(proof["owner"], proof.get("key_id", "")):
            return None
        return str(proof["owner"])

    async def covers_every_server(self, visit: Visit) -> bool:
        """Whether the proof also holds for a server that is not served now."""
        proof = await visit.sealed(PROOF)
        if proof is None or "key" not in proof:
            return proof is not None
        theirs = await asyncio.to_thread(usable_keys, self._gateway, proof["owner"])
        return is_surely_widest(self._gateway, proof["key_id"], theirs)

    async def _why_no_proof(self, owner: str, key_id: str) -> str | None:
        theirs = await asyncio.to_thread(usable_keys, self._gateway, owner)
        return why_no_proof(self._gateway, key_id, theirs)

    async def renew(self, visit: Visit) -> None:
        """So that the proof outlasts a visit to a server's provider."""
        proof = await visit.sealed(PROOF)
        if proof:
            await visit.seal(PROOF, proof)

    async def holds_a_key(self, texts: Iterable[str]) -> bool:
        hashes = set(filter(None, map(hash_of, texts)))
        return bool(hashes and hashes.intersection(await self._auth.keys.live(hashes)))

    def ask(self, visit: Visit, link: Link | None, problem: str = "") -> Response:
        oidc = self._gateway.config.oidc
        has_provider = bool(oidc and oidc.client_id)
        lacks_client = bool(oidc and not oidc.client_id)
        status = 403 if problem else 200
        return visit.page(
            "prove", status, link=link, problem=problem, has_provider=has_provider, lacks_client=lacks_client
        )

    async def by_key(self, visit: Visit, key: str, link: Link | None, then: str) -> Response:
        try:
            principal = await self._auth.keys.verify(key.strip())
        except Unauthorized:
            return self.ask(visit, link, "That is no Ariel key, or it is no longer valid. A key starts with `ariel_`.")
        problem = await self._why_no_proof(str(principal.viewer.owner), principal.id)
        if problem:
            return self.ask(visit, link, problem)
        await visit.seal(PROOF, {"owner": principal.viewer.owner, "key": principal.client_id, "key_id": principal.id})
        return visit.redirect(then)

    async def leave_for_provider(self, visit: Visit, then: str) -> Response:
        url, attempt = await self._identity_provider().begin()
        await visit.seal(ATTEMPT, attempt | {"then": then})
        return visit.leave_for(url)

    async def return_from_provider(self, visit: Visit) -> Response:
        attempt = await visit.sealed(ATTEMPT)
        returned = dict(visit.request.query_params)
        if attempt is None or not secrets.compare_digest(attempt["state"].encode(), returned.get("state", "").encode()):
            raise Refusal(403, "This sign-in was not begun here", "Open the link again, and stay in one browser.")
        visit.forget(ATTEMPT)
        await visit.seal(PROOF, {"owner": await self._identity_provider().owner(attempt, returned)})
        return visit.redirect(attempt["then"])

    def _identity_provider(self) -> IdentityProvider:
        config = self._gateway.config
        if config.oidc is None or not config.oidc.client_id:
            raise Refusal(404, "There is no identity provider", "Go back, and use your Ariel key.")
        if self._provider is None or self._provider.oidc != config.oidc:
            redirect_uri = self._logins.base_url + PAGES_PATH + IDENTITY_PATH
            self._provider = IdentityProvider(config, config.oidc, self._auth.tokens, redirect_uri)
        return self._provider
