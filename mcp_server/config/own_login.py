"""One person's own login to a server, as a launch carries it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mcp_server.config.entry import Entry
from mcp_server.config.variables import personal_names

if TYPE_CHECKING:
    from mcp.client.oauth import OAuthStore


@dataclass(frozen=True, repr=False)
class OwnLogin:
    """A launch that has one never uses an operator's login."""

    id: str = ""
    """It differs after each sign-in."""
    target: str = ""
    """The digest of the address or program that it was given for."""
    values: Mapping[str, str] = field(default_factory=dict)
    """For the entry's `${personal:NAME}`."""
    issuer: str = ""
    """The authorization server that the entry's `client_id` was used with."""
    tokens: "OAuthStore | None" = field(default=None, compare=False)


NOT_SIGNED_IN = OwnLogin()


def tokens_asked_by(entry: Entry) -> list[str]:
    """The names of the personal tokens that an entry refers to."""
    return personal_names([entry.headers, entry.env])


def takes_own_logins(entry: Entry) -> bool:
    """Whether each person signs in to it for themselves, where Ariel serves HTTP with keys."""
    if tokens_asked_by(entry):
        return True
    if not entry.url or entry.openapi or entry.share == "all" or entry.login == "shared":
        return False
    grant = entry.grant or (entry.oauth.grant if entry.oauth else None)
    return grant != "client_credentials" and "authorization" not in map(str.lower, entry.headers)
