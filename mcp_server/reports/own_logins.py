"""A person's own logins, for their page and for an operator's commands: listing, making and ending them."""

import asyncio
from collections.abc import Callable, Iterator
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
from mcp_server.upstream.entries import find_entry, launch_for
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


async def logins_of(config: Config, logins: OwnLogins, owner: str) -> list[LoginSummary]:
    """With those that `ariel login --user-id` has left in the data folder."""
    found = {}
    for (_, server), login in (await logins.of([owner])).items():
        launch = await asyncio.to_thread(_launch, config, server, owner)
        found[server] = LoginSummary(server, bool(login.values), bool(launch and launch.target == login.target))
    for server in config.file.servers:
        earlier = await asyncio.to_thread(_launch_with_files, config, server, owner)
        if earlier:
            found.setdefault(server, LoginSummary(server, is_token=False))
    return [found[server] for server in sorted(found)]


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
    earlier = await asyncio.to_thread(_launch_with_files, config, server, owner)
    if earlier:
        outcomes.append(await sign_out(earlier, config.settings.data_dir))
    ended = [outcome for outcome in outcomes if outcome is not None]
    return all(ended) if ended else None


async def sign_out_person(config: Config, owner: str, server: str) -> bool | None:
    """`sign_out_own` for a command, which creates no store."""
    with opened_logins(config) as logins:
        return await sign_out_own(config, logins if logins.vault.exists() else None, owner, server)


async def sign_out_everyone(config: Config, server: str) -> tuple[int, int]:
    """How many logins in the store were forgotten, and how many of them revoked. It works without their key."""
    with opened_logins(config) as logins:
        if not await logins.owners_at(server):
            server, _ = find_entry(config, server)  # it may be a tier's name, or a slip
        owners = await logins.owners_at(server)
        revoked = 0
        with suppress(OtherKeyError):
            for owner in owners:
                revoked += bool(await sign_out_own(config, logins, owner, server))
        await logins.vault.remove_server(server)
    return len(owners), revoked


def _launch(config: Config, server: str, owner: str) -> Launch | None:
    """It blocks."""
    entry, problem = read_entry(config.file.servers.get(server))
    if problem:
        return None
    try:
        return launch_for(server, entry, config, owner, own_login=NOT_SIGNED_IN)
    except EntryError:
        return None


def _launch_with_files(config: Config, server: str, owner: str) -> Launch | None:
    """None unless the owner has a login to it in the data folder. It blocks."""
    entry, _ = read_entry(config.file.servers.get(server))
    if entry.share != "owner" or not takes_own_logins(entry):
        return None
    launch = _launch(config, server, owner)
    if launch and launch.url and LoginFiles(launch, config.settings.data_dir).exists():
        return replace(launch, own_login=None)
    return None
