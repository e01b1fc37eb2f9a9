"""The checks of `ariel doctor` on secrets: where they are kept, whether they can be read, and which are plain."""

from collections.abc import Iterator

from mcp_server.config import Config
from mcp_server.config.lookups import secret_store
from mcp_server.config.secrets import holds_secret
from mcp_server.reports.doctor.checks import Finding
from mcp_server.secret_store import SecretError, SecretStore
from mcp_server.upstream.auth.login_files import count_plain_logins
from mcp_server.wording import counted

_AREA = "secrets"


def of_secrets(config: Config) -> Iterator[Finding]:
    """It blocks."""
    store = secret_store(config.settings.data_dir, config.environment)
    try:
        yield from _of_store(store)
        logins = count_plain_logins(config.settings.data_dir)
        if logins and store.keychain():
            fix = "Run `ariel login SERVER` again, which encrypts its tokens."
            yield Finding(_AREA, "logins", "note", f"{counted(logins, 'login')} without encryption.", fix)
    except SecretError as error:
        yield Finding(_AREA, "store", "fault", str(error))
    tables = config.file.servers.items()
    plain = tuple(name for name, table in tables if isinstance(table, dict) and holds_secret(table))
    if plain:
        fix = "Run `ariel secret set NAME`, and write ${secret:NAME} in its place."
        yield Finding(_AREA, "config", "note", "A secret is spelt out in the entry of", fix, plain)


def _of_store(store: SecretStore) -> Iterator[Finding]:
    listed, reading = store.listed(), store.read(may_prompt=False)
    for name, problem in reading.problems.items():
        yield Finding(_AREA, name, "fault", problem)
    readable = [secret for name, secret in listed.items() if name in reading.values]
    if in_keychain := sum(secret.kept_in == "keychain" for secret in readable):
        yield Finding(_AREA, "keychain", "ok", f"{counted(in_keychain, 'secret')} in the keychain")
    if in_file := tuple(secret.name for secret in readable if secret.kept_in == "file"):
        detail = f"Not encrypted, in {store.path}, which only this account can read"
        fix = "`ariel secret set NAME` puts one in the keychain."
        if not store.keychain():
            detail, fix = f"There is no keychain. {detail}", ""
        yield Finding(_AREA, "file", "note", detail, fix or None, in_file)
