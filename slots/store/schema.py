"""The store's format version, and bringing a store up to it."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from slots.errors import StoreError

CURRENT = "0001"
"""The newest migration. Kept here so that opening an up-to-date store does not import Alembic."""


def version_of(connection: Connection) -> str | None:
    """The store's format version; None for an empty database. A newer one is refused."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if version is not None and version > CURRENT:
        raise StoreError(f"The store has format {version}, and this Ariel reads up to {CURRENT}. Upgrade Ariel.")
    return version


def upgrade(connection: Connection) -> bool:
    """Migrate inside the caller's exclusive transaction. Returns whether there was anything to do."""
    if version_of(connection) == CURRENT:
        return False
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(settings, CURRENT)
    return True
