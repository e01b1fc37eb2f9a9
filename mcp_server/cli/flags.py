"""The flags of a command: those that derive from the settings, and the few others that commands share."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

from cyclopts import Parameter

from mcp_server.cli.completers import meta_values, selection_items
from mcp_server.cli.output.terminal import warn
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, flag_for, no_effect
from mcp_server.settings import FLAGS, SURFACE_SETTINGS, Settings, switches_of

Switch = Annotated[bool, Parameter(negative="", show_default=False)]
AsJson = Annotated[Switch, Parameter(name="--json", help="Print JSON, and nothing else, on stdout.")]
Repeated = Annotated[list[str] | None, Parameter(negative="", json_list=False)]
Command = Callable[..., None]

FILES = ("data_dir", "config")
SURFACE = (*SURFACE_SETTINGS, "meta", "detail", "result_tokens", "scripts", "read_only", "user_id", "memory")
"""The settings that decide what a caller is shown."""
ALL_BUT_HTTP = tuple(name for name, flag in FLAGS.items() if not flag.http and name not in ("project", "log_level"))
"""For `install` and `adopt`, whose own `--project` chooses the client's file."""
_COMPLETERS = {"expose": selection_items, "profile": selection_items, "meta": meta_values}


def takes(*settings: str) -> Callable[[Command], Command]:
    """Give a command the flags of these settings, and no other. It gets those that were typed as `flags`."""
    parameters = {_parameter_name(setting): setting for setting in FLAGS if setting in settings}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*arguments: Any, **options: Any) -> None:
            typed = {name: options.pop(name, None) for name in parameters}
            flags = {parameters[name]: _value(name, value) for name, value in typed.items() if value is not None}
            command(*arguments, **options, flags=flags)

        own = inspect.signature(command).parameters
        listed = [parameter for name, parameter in own.items() if name != "flags"]
        listed += [_parameter(name, setting) for name, setting in parameters.items()]
        run.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
        return run

    return decorate


def audited(action: str) -> Callable[[Command], Command]:
    """Under `takes`: the command gets an audit line when it works on a named user's memory."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*arguments: Any, **options: Any) -> None:
            from mcp_server.reports import operator_actions

            with operator_actions.audited(options["flags"], action, f"ariel {action.split()[0]}", warn):
                command(*arguments, **options)

        return run

    return decorate


def refuse_others(flags: Flags, used: Collection[str], command: str) -> None:
    """For a mode of a command that uses only some of its settings."""
    for setting, value in flags.items():
        if setting not in used:
            raise ConfigError(no_effect(flag_for(setting, value), command))


def _parameter_name(setting: str) -> str:
    """`no_memory` for a switch that can only be turned off."""
    if list(switches_of(setting).values()) == [False]:
        return f"no_{setting}"
    return setting


def _value(parameter_name: str, typed: object) -> object:
    if parameter_name in FLAGS:
        return typed
    return not typed


def _parameter(name: str, setting: str) -> inspect.Parameter:
    """A value stays text, so that the settings model alone judges it."""
    flag, field = FLAGS[setting], Settings.model_fields[setting]
    description = flag.help or field.description
    if flag.http and field.default and not switches_of(setting):
        description = f"{description} Default: {field.default}."
    details = Parameter(
        help=description,
        group="HTTP" if flag.http else "Settings",
        negative=None if flag.both_ways else "",
        allow_leading_hyphen=setting in SURFACE_SETTINGS,
        completer=_COMPLETERS.get(setting),
    )
    kind = bool if switches_of(setting) else str
    annotation: Any = Annotated[kind | None, details]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
