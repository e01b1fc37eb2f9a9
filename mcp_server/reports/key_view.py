"""Making a command's gateway show what one API key sees."""

from typing import TYPE_CHECKING

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller, signed_in_viewer
from mcp_server.reports.memory.store_access import for_reading, opened, store_in_words
from slots.errors import StoreError, ToolError
from tiers import ExposureError, parse

if TYPE_CHECKING:
    from slots.store.keys import Key


def find_key(config: Config, id_or_key: str) -> "Key":
    from slots.store.keys import Keys

    with opened(config) as store, for_reading(store) as found:
        try:
            return Keys(found).get(id_or_key)
        except StoreError:
            raise
        except ToolError as error:
            raise ToolError(f"{error} Ariel looked in {store_in_words(config, store)}.") from None


def view_as_key(gateway: Gateway, key: "Key") -> list[str]:
    """From now on the gateway's reports are for the key's holder. Gives warnings. Only for a gateway that won't run."""
    from slots.store.keys import moment

    if key.surface is None:
        problem = f"Key {key.id} gets 403: its surface is damaged, or from a newer Ariel."
        raise ConfigError(f"{problem} To replace it: ariel keys edit {key.id} --clear surface")
    viewer = signed_in_viewer(key.owner, granted_operator=key.operator, narrowing=key.surface)
    gateway.local_caller = Caller(viewer, remote=True, key=key.id, project=key.project)
    try:
        parse(key.surface.selection or "", gateway.inventory.catalog, strict=True).check()
    except ExposureError as error:
        fix = "Pass the server's --config, or change the key with `ariel keys edit`."
        raise ConfigError(f"With this config, key {key.id} gets 403. {error} {fix}") from None
    if key.revoked is not None:
        return [f"Key {key.id} is revoked, so it gets 401. This is what it would see otherwise."]
    if key.has_expired(gateway.services.clock()):
        return [f"Key {key.id} expired at {moment(key.expires)}, so it gets 401. This is what it would see otherwise."]
    return []
