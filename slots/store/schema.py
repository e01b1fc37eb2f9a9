"""The store's format version, and bringing a store up to it."""

import re
import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from slots.errors import StoreError

FIRST, CURRENT = "0001", "0002"
"""The first and the newest migration. Kept here so that opening an up-to-date store does not import Alembic."""

_migrating = threading.Lock()  # Alembic keeps the running migration in globals


def version_of(connection: Connection, what: str = "The store") -> str | None:
    """The store's format version; None for an empty database. A newer one is refused."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if version is None:
        return None
    if not re.fullmatch("[0-9]{4}", version):
        raise StoreError(f"{what} holds another application's tables. Give Ariel a database or schema of its own.")
    if version > CURRENT:
        raise StoreError(f"{what} has format {int(version)}, and this Ariel reads up to {int(CURRENT)}. Upgrade Ariel.")
    return version


def upgrade(connection: Connection) -> bool:
    """Migrate inside the caller's exclusive transaction. Returns whether there was anything to do."""
    if version_of(connection) == CURRENT:
        return False
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _migrating:
        command.upgrade(settings, CURRENT)
    return True
