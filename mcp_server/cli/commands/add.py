"""`ariel add`."""

import os
from dataclasses import asdict
from pathlib import Path

from mcp_server.adoption.servers import add_server
from mcp_server.cli.flags import FILES, AsJson, Repeated, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.config.openapi import is_url
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags


@takes(*FILES)
def command(
    name: str,
    /,
    *program: str,
    url: str | None = None,
    openapi: str | None = None,
    env: Repeated = None,
    header: Repeated = None,
    cwd: Path | None = None,
    project: Switch = False,
    replace: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Add a server to ariel.toml, keeping its comments.

    Example: ariel add git -- mcp-server-git --repository .

    Parameters
    ----------
    name
        The server's name, which its tools' names start with.
    program
        The command that starts it, after `--`.
    url
        The address of a remote server, in place of a command.
    openapi
        The path or URL of an OpenAPI document. --url is then the address of its API.
    env
        A variable for the command, as NAME=VALUE. May be repeated.
    header
        A header for the address, as 'NAME: VALUE'. May be repeated.
    cwd
        The command's working directory.
    project
        Serve it only to clients that are started in this folder or below.
    replace
        Change what an entry of this name starts. Its other keys stay.
    """
    if openapi and not url:
        raise ConfigError("--openapi needs --url, the address that the document's paths are added to.")
    if not name.strip() or bool(program) == bool(url):
        raise ConfigError("Write `ariel add NAME -- COMMAND` or `ariel add NAME --url URL`.")
    if (url and (env or cwd)) or (program and header):
        raise ConfigError("--env and --cwd go with a command, and --header goes with --url.")
    if url and not url.startswith(("http://", "https://", "${")):
        raise ConfigError("--url must start with http:// or https://.")
    entry = {
        "command": program and _located(program[0]),
        "args": list(program[1:]),
        "openapi": openapi and _located_document(openapi),
        "url": url,
        "env": _pairs(env, "=", "--env NAME=VALUE"),
        "headers": {key: value.strip() for key, value in _pairs(header, ":", "--header 'NAME: VALUE'").items()},
        "cwd": cwd and str(cwd.expanduser().absolute()),
        "project": project and str(Path.cwd()),
    }
    change = add_server(name, {key: value for key, value in entry.items() if value}, flags, replace=replace)
    sentence = f"{change.status.capitalize()} '{name}' in {change.file}. Check it with `ariel doctor`."
    if change.status == "unchanged":
        sentence = f"{change.file} already has this server."
    terminal.print_result(asdict(change), json, sentence)


def _located(program: str) -> str:
    """A relative path is meant from here, and the client will start Ariel elsewhere."""
    if os.sep in program and not program.startswith(("$", "~")) and Path(program).exists():
        return str(Path(program).absolute())
    return program


def _located_document(document: str) -> str:
    if is_url(document) or document.startswith(("$", "~")):
        return document
    if not os.path.isfile(document):  # noqa: PTH113 (Path raises on a name that is too long)
        raise ConfigError(f"--openapi names {document}, which is no file. Give a file's path or an http(s) URL.")
    return str(Path(document).absolute()).replace("${", "$${")


def _pairs(given: list[str] | None, separator: str, form: str) -> dict[str, str]:
    pairs = {}
    for item in given or ():
        name, found, value = item.partition(separator)
        if not name.strip() or not found:
            raise ConfigError(f"Write it as {form}.")
        if name.strip() in pairs:
            raise ConfigError(f"{name.strip()} is given twice. Keep one.")
        pairs[name.strip()] = value
    return pairs
