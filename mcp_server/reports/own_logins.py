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


async def logins_of(entries: Iterable[ServedEntry], logins: OwnLogins, owner: str) -> list[LoginSummary]:
    """With those that `ariel login --user-id` has left in the data folder."""
    by_name = {served.name: served for served in entries if served.has_own_logins}
    found = {}
    for name, served in by_name.items():
        if _is_in_files(served.entry, served.usable_launch(owner), served.config):
            found[name] = LoginSummary(name, is_token=False)
    for (_, name), login in (await logins.of([owner])).items():
        is_used = name in by_name and _leads_to(by_name[name], owner, login.target)
        found[name] = LoginSummary(name, bool(login.values), is_used)
    return [found[name] for name in sorted(found)]


def _leads_to(served: ServedEntry, owner: str, target: str) -> bool:
    launch = served.usable_launch(owner)
    return launch.target == target if launch else served.is_waiting(owner)


def _is_in_files(entry: Entry, launch: Launch | None, config: Config) -> bool:
    """Whether the launch's owner has a login to it in the data folder."""
    if entry.share != "owner" or not takes_own_logins(entry):
        return False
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
    if launch and _is_in_files(entry, launch, config):
        outcomes.append(await sign_out(replace(launch, own_login=None), config.settings.data_dir))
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
