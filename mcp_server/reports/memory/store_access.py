"""Opening the store for a command or a screen that works on it directly, without a gateway."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mcp_server.audit_log.record import Record
from mcp_server.config import Config, load_config
from mcp_server.flags import Flags
from slots.errors import ToolError
from slots.options import Options

if TYPE_CHECKING:
    from slots.store.database import Store


@contextmanager
def opened(config: Config, *, with_model: bool = False, kept: "Store | None" = None) -> Iterator["Store"]:
    """A store for this block, unless the caller has `kept` one.

    Embeddings are a cache, which a server fills, so only a search needs the model.
    """
    from slots.store.database import Store

    if kept:
        yield kept
        return
    options = config.options
    if not with_model:
        options = replace(options, model=None)
    with closing(Store(options, on_asked_erasure=[Record(options.data_dir).clear_after_erasure])) as store:
        yield store


@contextmanager
def for_reading(store: "Store") -> Iterator["Store"]:
    """The store, or an empty one for this block if there is none yet: looking must not create it."""
    from slots.store.database import Store

    if store.exists():
        yield store
        return
    with TemporaryDirectory() as folder, closing(Store(Options(Path(folder), model=None))) as empty:
        yield empty


def store_in_words(config: Config, store: "Store") -> str:
    """Where the store is, and which setting chose it. It holds no password."""
    if config.options.database_url:
        return f"{store.backend.location} (PostgreSQL, {config.source_of('database_url')})"
    return f"{store.backend.location} ({config.source_of('data_dir')})"


def catch_up_with_hooks(config: Config, store: "Store", *, writes: bool) -> None:
    """Save what waits in the spool, so that a command shows it and an erasure reaches it."""
    from slots.memory.capture.rules import RuleBook
    from slots.memory.capture.spool import Spool

    spool = Spool(config.options, lambda: store, RuleBook(config.options.rules_path), time.time)
    if writes:
        spool.catch_up(owner_of(config))
    elif not config.settings.read_only:
        spool.try_to_catch_up(owner_of(config))


def writable(flags: Flags) -> Config:
    config = load_config(flags)
    if config.settings.read_only:
        raise ToolError(f"This command writes to the store, and {config.source_of('read_only')} makes it read-only.")
    return config


def owner_of(config: Config) -> str:
    from mcp_server.gateway.caller import DEFAULT_OWNER

    return config.settings.user_id or DEFAULT_OWNER
