"""Which keys prove their owner. A login serves all of that owner's calls, so a job's key must not choose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcp_server.assembly import AssembledGateway
from mcp_server.gateway.caller import Caller, signed_in_viewer
from slots.store.keys import Key, Keys, is_usable
from tiers import Exposure, ExposureError


@dataclass(frozen=True)
class _Rights:
    tools: frozenset[str]
    whole_tiers: frozenset[str]
    """A server's tools are not known before its owner's first call."""
    by_tool: str
    """The selection, if it names single tools, which may not be known either."""
    needs_logins: bool
    writes: bool
    project: str | None

    def cover(self, other: "_Rights") -> bool:
        if not (self.tools >= other.tools and self.whole_tiers >= other.whole_tiers):
            return False
        if self.by_tool not in ("", other.by_tool):
            return False
        return self.writes >= other.writes and self.project in (None, other.project)


def usable_keys(gateway: AssembledGateway, owner: str) -> list[Key]:
    """It blocks."""
    keys, now = Keys(gateway.services.store), gateway.services.clock()
    return [keys.get(key["id"]) for key in keys.list() if key["user_id"] == owner and is_usable(key, now)]


def why_no_proof(gateway: AssembledGateway, key_id: str, keys: Sequence[Key]) -> str | None:
    """`keys` are the owner's. None if the one with this id is a proof."""
    rights = {key.id: found for key in keys if (found := _rights_of(gateway, key))}
    rivals = [found for found in rights.values() if found.needs_logins]
    oidc = gateway.config.oidc
    if oidc and keys:  # nothing tells whether the owner also has access tokens
        rivals += filter(None, [_rights_of(gateway, replace(keys[0], surface=Exposure(), project=None))])
    widest = [known for known, found in rights.items() if all(map(found.cover, rivals))]
    if key_id in widest:
        return None
    ways = [f"the key {widest[0]}" if widest else "a key that is not narrowed, which the operator can make"]
    if oidc and oidc.client_id:
        ways.insert(0, "your organization's account")
    return f"That key is narrowed, and a login serves all of your calls. Use {', or '.join(ways)}."


def is_surely_widest(gateway: AssembledGateway, key_id: str, keys: Sequence[Key]) -> bool:
    """For a login to a server that is not served now, since no key's rights to that can be known."""
    if len(keys) == 1 and not gateway.config.oidc:
        return True
    return any(key.id == key_id and key.surface == Exposure() and key.project is None for key in keys)


def _rights_of(gateway: AssembledGateway, key: Key) -> _Rights | None:
    """None for a key that gets 403."""
    if key.surface is None:
        return None
    viewer = signed_in_viewer(key.owner, granted_operator=False, narrowing=key.surface)
    try:
        surface = gateway.surface(Caller(viewer, remote=True))
    except ExposureError:
        return None
    personal = {tier for tier, server in gateway.upstreams.servers.items() if server.served.has_own_logins}
    selection = key.surface.selection or ""
    return _Rights(
        tools=frozenset(surface.permitted),
        whole_tiers=frozenset(personal.intersection(surface.families)),
        by_tool=selection if "tool:" in selection else "",
        needs_logins=any(personal.intersection(card.tiers) for card in surface.permitted.values()),
        writes=not key.surface.read_only,
        project=key.project,
    )
