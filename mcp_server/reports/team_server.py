"""Whether a command's settings are those of a team's server, where each person signs in for themselves."""

from mcp_server.assembly import AssembledGateway
from slots.errors import StoreError


def serves_people(gateway: AssembledGateway) -> bool:
    """`--transport` is a flag of `serve` alone, so an identity provider or a key is a sign too."""
    settings = gateway.config.settings
    return settings.auth and (settings.transport == "http" or gateway.config.oidc is not None or _has_keys(gateway))


def _has_keys(gateway: AssembledGateway) -> bool:
    from slots.store.keys import Keys, is_usable  # SQLAlchemy is slow to import

    try:
        keys = Keys(gateway.services.store).list() if has_current_store(gateway) else []
        return any(is_usable(key, gateway.services.clock()) for key in keys)
    except StoreError:  # doctor's check of the store reports it
        return False


def has_current_store(gateway: AssembledGateway) -> bool:
    """Reading any other would create or upgrade it."""
    from slots.store import upgrading

    store = gateway.services.store
    try:
        if not store.exists():
            return False
        with store.explaining_errors(), store.backend.reading() as connection:
            return upgrading.version_of(connection) == upgrading.CURRENT
    except StoreError:  # doctor's check of the store reports it
        return False
