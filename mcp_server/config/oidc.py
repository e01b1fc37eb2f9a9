"""`[mcp.oidc]`: the identity provider whose access tokens open HTTP, and what its groups may use."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList, Names, Switch, as_list
from slots.common.validation import Table, first_problem

_OPERATOR_PRESET = "operator"


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name.lower() == "localhost"


def check_provider_url(url: str) -> str:
    """Whoever could change the provider's signing keys in transit could sign in as anyone."""
    parts = urlsplit(url)
    secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
    if not secure or not parts.hostname or parts.port == 0 or parts.username is not None:
        raise ValueError("use an https:// URL with no user name (http:// only on loopback)")
    return url


class Group(Table):
    """What the members of one of the provider's groups may use."""

    expose: CommaList | None = None
    """None keeps the server's selection."""
    read_only: Switch = False
    operator: Switch = False


def _group_table(row: Any) -> Any:
    if isinstance(row, dict):
        return row
    return {"expose": row, "operator": row in (_OPERATOR_PRESET, [_OPERATOR_PRESET])}


_Url = Annotated[str, AfterValidator(check_provider_url)]
_Text = Annotated[str, Field(min_length=1)]


class OidcTable(Table):
    """The `[mcp.oidc]` table."""

    issuer: _Url
    audience: Annotated[list[_Text], Field(min_length=1), BeforeValidator(as_list)]
    owner_claim: _Text = "sub"
    groups_claim: _Text = "groups"
    algorithm: Literal[
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519", "Ed448"
    ] = "RS256"
    jwks_uri: _Url | None = None
    """None asks the issuer's metadata."""
    scopes: Names = []
    """What clients are told to ask the provider for."""
    client_id: str = ""
    """Ariel's own client at the provider, through which a browser shows whose it is."""
    client_secret: Annotated[str, Field(repr=False)] = ""
    """It takes variables, as an entry does."""
    groups: dict[str, Annotated[Group, BeforeValidator(_group_table)]] = {}


def read_oidc(table: Any, path: Path) -> OidcTable | None:
    """`table` is the value of `oidc` under `[mcp]`, or None. Raises ConfigError."""
    if table is None:
        return None
    try:
        return OidcTable.model_validate(table)
    except ValidationError as error:
        problem = first_problem(error)
    if not problem.place:
        raise ConfigError(f"{path}: [mcp.oidc] is a table, with `issuer` and `audience`.")
    if problem.is_missing:
        raise ConfigError(f"{path}: [mcp.oidc] needs `{problem.key}`, as the provider's access tokens state it.")
    if problem.is_unknown:
        table = OidcTable if len(problem.place) == 1 else Group
        raise ConfigError(f"{path}: unknown key `{problem.key}` under [mcp.oidc].{problem.hint(table)}")
    raise ConfigError(f"{path}: `{problem.key}` under [mcp.oidc] cannot be used: {problem.fix}.")
