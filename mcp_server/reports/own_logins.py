"""A person's own logins, for their page and for an operator's commands: listing, making and ending them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from mcp_server.config import Config
from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.launch import Launch
from mcp_server.config.own_login import NOT_SIGNED_IN, takes_own_logins, tokens_asked_by
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.reports.sign_in import failure_of, refuse_if_authorized, sign_out, signed_in_sentence
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.auth.own.logins import OwnLogins
from mcp_server.upstream.auth.own.vault import OtherKeyError
from mcp_server.upstream.entries import ServedEntry, find_entry, launch_for
from mcp_server.upstream.transports.transport import UpstreamError
from slots.call import Services


@dataclass(frozen=True)
class LoginSummary:
    server: str
    is_token: bool
    is_used: bool = True
    """False once its entry is gone, or leads elsewhere."""


@contextmanager
def opened_logins(config: Config) -> Iterator[OwnLogins]:
    """For a command."""
    services = Services(config.options)
    try:
        yield OwnLogins(config, services, is_served=False)
    finally:
        services.close()


def is_kept_in_store(config: Config, entry: Entry) -> bool:
    """Whether `ariel login` is for a person's own login. That of `share = "owner"` may be meant for stdio instead."""
    if not takes_own_logins(entry):
        return False
    if entry.share == "owner" and not tokens_asked_by(entry):
        return config.settings.transport == "http" and config.settings.auth
    return bool(config.flags.get("user_id"))


async def logins_of(
    config: Config, entries: Iterable[ServedEntry], logins: OwnLogins, owner: str
) -> list[LoginSummary]:
    """With those that `ariel login --user-id` has left in the data folder. `entries` are those that are served."""
    launches = {served.name: served.usable_launch(owner) for served in entries}
    found = {}
    for name, table in config.file.servers.items():
        entry, _ = read_entry(table)
        if not may_be_in_files(entry):
            continue
        launch = launches[name] if name in launches else await asyncio.to_thread(_launch, config, name, owner)
        if _is_in_files(launch, config):
            found[name] = LoginSummary(name, is_token=False, is_used=name in launches)
    for (_, name), login in (await logins.of([owner])).items():
        launch = launches.get(name)
        # An entry that has a fault, or waits for a secret, may still lead to the same place.
        is_used = launch.target == login.target if launch else name in launches
        found[name] = LoginSummary(name, bool(login.values), is_used)
    return [found[name] for name in sorted(found)]


def may_be_in_files(entry: Entry) -> bool:
    """Whether a person's login to it may be in the data folder."""
    return entry.share == "owner" and takes_own_logins(entry)


def _is_in_files(launch: Launch | None, config: Config) -> bool:
    return bool(launch and launch.url and LoginFiles(launch, config.settings.data_dir).exists())


async def sign_in_own(
    config: Config, owner: str, server: str, entry: Entry, show: Callable[[str, str], None], timeout: float
) -> str:
    """Gives a sentence on the new login. Raises ConfigError or ToolError."""
    from mcp_server.upstream.auth.own.flows import OwnFlow

    if tokens_asked_by(entry):
        raise ConfigError(
            f"Server '{server}' takes a personal token. Its owner enters it by the link that a call gives."
        )
    try:
        launch = replace(launch_for(server, entry, config, owner), owner=owner)
    except EntryError as error:
        raise ConfigError(f"Server '{server}' cannot be used: {error}.") from None
    refuse_if_authorized(launch)
    with opened_logins(config) as logins:
        try:
            challenge = LoginFiles(replace(launch, owner=None), config.settings.data_dir).read("challenge")
            scopes = await OwnFlow(logins, owner, launch).log_in_here(show, timeout, challenge)
        except UpstreamError as error:
            raise failure_of(launch, error) from None
    return signed_in_sentence(launch, scopes)


async def sign_out_own(config: Config, logins: OwnLogins | None, owner: str, server: str) -> bool | None:
    """Whether the provider revoked the login, or None if there was none. Raises ToolError."""
    from mcp_server.upstream.auth.own import flows

    launch = await asyncio.to_thread(_launch, config, server, owner)
    outcomes = [await flows.sign_out(logins, owner, server, launch)] if logins else []
    entry, _ = read_entry(config.file.servers.get(server))
    if launch and may_be_in_files(entry) and _is_in_files(launch, config):
        outcomes.append(await sign_out(replace(launch, own_login=None), config.settings.data_dir))
    ended = [outcome for outcome in outcomes if outcome is not None]
    return all(ended) if ended else None


async def sign_out_person(config: Config, owner: str, server: str) -> bool | None:
    """`sign_out_own` for a command, which creates no store."""
    with opened_logins(config) as logins:
        return await sign_out_own(config, logins if logins.vault.exists() else None, owner, server)


async def sign_out_everyone(config: Config, server: str) -> tuple[str, int, int]:
    """The entry's name, how many logins in the store were forgotten, and how many revoked. It needs no key."""
    with opened_logins(config) as logins:
        if server in config.file.servers or not await logins.owners_at(server):
            server, _ = find_entry(config, server)  # it may be a tier's name, or a slip. A faulty entry cannot revoke
        owners = await logins.owners_at(server)
        revoked = 0
        with suppress(OtherKeyError):
            for owner in owners:
                revoked += bool(await sign_out_own(config, logins, owner, server))
        await logins.vault.remove_server(server)
    return server, len(owners), revoked


def _launch(config: Config, server: str, owner: str) -> Launch | None:
    """It blocks."""
    entry, problem = read_entry(config.file.servers.get(server))
    if problem:
        return None
    try:
        return launch_for(server, entry, config, owner, own_login=NOT_SIGNED_IN)
    except EntryError:
        return None
