"""The one place that decides who is an operator. No one is, unless a function here says so."""

from mcp_server.gateway.caller import Caller
from mcp_server.settings import Settings
from slots.declare import RESTRICTED_TIER
from tiers import Exposure, Surface, Viewer


def local_viewer(settings: Settings) -> Viewer:
    """Whoever started the process owns the data folder."""
    return Viewer(settings.user_id, operator=True)


def keyless_viewer(settings: Settings) -> Viewer:
    """A client of HTTP under `--no-auth`."""
    return Viewer(settings.user_id)


def signed_in_viewer(owner: str | None, *, granted_operator: bool, narrowing: Exposure | None = None) -> Viewer:
    """The holder of an API key or an access token: an operator only if the key, or a group of the token, grants it."""
    return Viewer(owner, granted_operator, narrowing)


def sees_every_owner(caller: Caller, surface: Surface) -> bool:
    """Over HTTP that takes an operator's key; on stdio, having an admin tool exposed."""
    return caller.viewer.operator and (caller.remote or bool(surface.family_members(RESTRICTED_TIER)))
