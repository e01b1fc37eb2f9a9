"""`ariel secret`."""

import getpass
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any

from cyclopts import App, Parameter

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output.terminal import console, plain, print_json, print_result, warn
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.secret_store import LOGIN_KEY, OWN_PREFIX, SecretError, SecretStore, StoredSecret, check_name
from slots.common.textfile import decode
from slots.errors import ToolError

_LONGEST_TYPED = 1023 if sys.platform == "darwin" else 4095
"""A terminal drops the rest of a longer line."""
Unwanted = Annotated[str, Parameter(show=False, allow_leading_hyphen=True)]

command = App(
    name="secret",
    group_commands="Commands",
    help="""Set, list and remove the secrets that servers are given.

An entry names one as ${secret:NAME}, and ariel wrap with --secret VARIABLE=NAME.

Example: ariel secret set github""",
)


@command.command(name="set")
@takes(*FILES)
def set_secret(name: str, /, *unwanted: Unwanted, in_file: Switch = False, json: AsJson = False, flags: Flags) -> None:
    """Store a value, from a prompt or from stdin, in the system's keychain.

    With no keychain, it goes to a file that only this account can read. White space around the value is dropped.

    Example: ariel secret set github

    Parameters
    ----------
    name
        The secret's name. An earlier value is replaced.
    in_file
        Use the file even if there is a keychain, as for a service that runs without the desktop.
    """
    if unwanted or "=" in name:
        raise ConfigError(
            "A value is never taken from the command line, where other programs and the shell's history see it. "
            "Run `ariel secret set NAME` and type it, or pipe it in. Nothing was stored."
        )
    with _store(flags) as store:
        check_name(name)
        if name.startswith(OWN_PREFIX) and name in store.listed():
            raise _key_in_use(name)
        secret = store.set({name: _trimmed(_read_value(name))}, in_file=in_file)[name]
    place = "the keychain" if secret.keychain else f"{store.path}, which only this account can read"
    print_result(_row_of(secret), json, f"The secret '{name}' is in {place}.")
    if not (secret.keychain or in_file):
        warn("No keychain was found, so the value is not encrypted.")


@command.command(name="list")
@takes(*FILES)
def list_secrets(*, json: AsJson = False, flags: Flags) -> None:
    """List each secret's name, where it is kept, and when it was set. No value is shown.

    Example: ariel secret list
    """
    with _store(flags) as store:
        rows = [_row_of(secret) for secret in store.listed().values()]
    if json:
        print_json(rows)
    elif rows:
        _print_table(rows)
    else:
        print("No secrets yet. Set one with `ariel secret set NAME`.")


@command.command
@takes(*FILES)
def remove(name: str, /, *, force: Switch = False, json: AsJson = False, flags: Flags) -> None:
    """Delete a secret. A server that names it can no longer start.

    Example: ariel secret remove github

    Parameters
    ----------
    name
        The secret's name.
    force
        Forget the name even if its keychain cannot be reached, which then keeps the value.
    """
    with _store(flags) as store:
        is_listed = name in store.listed()
        if name.startswith(OWN_PREFIX) and is_listed and not force:
            raise _key_in_use(name)
        try:
            secret = store.remove(name, force=force)
        except SecretError as error:
            advice = f" If that keychain is gone, run `ariel secret remove {shlex.quote(name)} --force`."
            raise SecretError(f"{error}{advice if is_listed else ''}") from None
    print_result(_row_of(secret), json, f"The secret '{name}' is removed.")


@contextmanager
def _store(flags: Flags) -> Iterator[SecretStore]:
    config = load_config(flags)
    try:
        yield SecretStore(config.settings.data_dir, config.environment.variables, attended=True)
    except SecretError as error:
        raise ToolError(str(error)) from None


def _key_in_use(name: str) -> SecretError:
    loss = "each server needs sign-in again" if name == LOGIN_KEY else "`ariel adopt --undo` cannot open its record"
    return SecretError(
        f"'{name}' is one of Ariel's own keys, and without it {loss}. "
        f"If you want that, run `ariel secret remove {name} --force`."
    )


def _trimmed(value: str) -> str:
    """A paste, or `echo` on Windows, adds a space that no token has."""
    if value.strip() != value.strip("\n") and value.strip():
        warn("The spaces around the value were dropped.")
    return value.strip()


def _read_value(name: str) -> str:
    if not sys.stdin.isatty():
        try:
            return decode(sys.stdin.buffer.read()).text
        except ValueError as error:
            raise SecretError(f"Stdin is not text: {error}. Encode binary data, as with base64.") from None
    try:
        value = getpass.getpass(f"Value for {name}: ")
    except EOFError:
        return ""
    if len(value.encode(errors="replace")) >= _LONGEST_TYPED or value.startswith("-----BEGIN") or value == "{":
        raise SecretError(
            f"The prompt takes one short line, and this looks like the start of more. Nothing was stored. "
            f"Run `ariel secret set {shlex.quote(name)} < FILE`."
        )
    return value


def _row_of(secret: StoredSecret) -> dict[str, Any]:
    set_at = datetime.fromtimestamp(secret.set_at, UTC).isoformat(timespec="seconds")
    return {"name": secret.name, "kept_in": secret.kept_in, "set_at": set_at}


def _print_table(rows: list[dict[str, Any]]) -> None:
    from rich.table import Column, Table

    table = Table(Column("Name", overflow="fold"), "Kept in", "Set (UTC)", box=None, pad_edge=False)
    for row in rows:
        table.add_row(plain(row["name"]), row["kept_in"], row["set_at"][:16].replace("T", " "))
    console().print(table)
