"""The secret stores as an adoption uses them. A wrapped entry may name a data folder of its own."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mcp_server.adoption.record import SecretName
from mcp_server.config.environment import Environment
from mcp_server.config.lookups import secret_store
from mcp_server.errors import ConfigError
from mcp_server.secret_store import SecretError, SecretStore


def store_in(data_dir: Path) -> SecretStore:
    return secret_store(data_dir, Environment(), attended=True)


@contextmanager
def refusing(outcome: str = "Nothing was changed.") -> Iterator[None]:
    """A store that cannot be used ends the command."""
    try:
        yield
    except SecretError as error:
        raise ConfigError(f"{outcome} {error}") from None


def is_set(secret: SecretName) -> bool:
    return secret.name in store_in(secret.data_dir).listed()


def values_of(secrets: Iterable[SecretName]) -> dict[SecretName, str]:
    """Of those that the store still has. Raises SecretError if one of those cannot be read."""
    values: dict[SecretName, str] = {}
    for data_dir, names in by_folder(dict.fromkeys(filter(is_set, secrets), "")).items():
        reading = store_in(data_dir).read(names)
        for name, problem in reading.problems.items():
            if not reading.is_gone(name):
                raise SecretError(problem)
        values |= {SecretName(data_dir, name): value for name, value in reading.values.items()}
    return values


def by_folder(values: Mapping[SecretName, str]) -> dict[Path, dict[str, str]]:
    folders: dict[Path, dict[str, str]] = {}
    for secret, value in values.items():
        folders.setdefault(secret.data_dir, {})[secret.name] = value
    return folders
