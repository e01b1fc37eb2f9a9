"""Reading the catalogs of slow servers after the client has left. One that only lists would else never get them."""

import logging
import subprocess
import sys
from collections.abc import Iterable

from mcp_server.config import Config
from mcp_server.flags import as_words
from mcp_server.upstream.catalog.cache import CachedCatalog

logger = logging.getLogger(__name__)
_SHAPE_A_LAUNCH = ("config", "data_dir", "user_id")


def read_later(missed: Iterable[CachedCatalog], config: Config) -> None:
    """Leave `ariel catalog` running by itself. It starts the servers that have no cached catalog, and then ends."""
    claimed = [cached for cached in missed if cached.claim_reading()]
    if not claimed:
        return
    flags = {name: value for name, value in config.flags.items() if name in _SHAPE_A_LAUNCH}
    try:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "mcp_server", "catalog", "--summary", *as_words(flags)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=config.environment.cwd,
            env=config.environment.variables,
            start_new_session=True,  # clients end their server's process group
        )
    except OSError as error:
        logger.warning("The tools of slow servers stay unknown: %s. Run `ariel catalog` to read them.", error.strerror)
