"""`[mcp.oidc]`: the identity provider whose access tokens open HTTP, and what its groups may use."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList, Names, Switch
from tiers import nearest

_STRICT = ConfigDict(extra="forbid", frozen=True, defer_build=True)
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


class Group(BaseModel):
    model_config = _STRICT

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


class OidcTable(BaseModel):
    model_config = _STRICT

    issuer: _Url
    audience: Annotated[
        list[_Text], Field(min_length=1), BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ]
    owner_claim: _Text = "sub"
    groups_claim: _Text = "groups"
    algorithm: Literal[
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519", "Ed448"
    ] = "RS256"
    jwks_uri: _Url | None = None
    """None asks the issuer's metadata."""
    scopes: Names = []
    """What clients are told to ask the provider for."""
    groups: dict[str, Annotated[Group, BeforeValidator(_group_table)]] = {}


def read_oidc(table: Any, path: Path) -> OidcTable | None:
    """`table` is the value of `oidc` under `[mcp]`, or None. Raises ConfigError."""
    if table is None:
        return None
    try:
        return OidcTable.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better message.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if not key:
        raise ConfigError(f"{path}: [mcp.oidc] is a table, with `issuer` and `audience`.")
    if problem["type"] == "missing":
        raise ConfigError(f"{path}: [mcp.oidc] needs `{key}`, as the provider's access tokens state it.")
    if problem["type"] == "extra_forbidden":
        known = (OidcTable if len(problem["loc"]) == 1 else Group).model_fields
        hint = nearest(str(problem["loc"][-1]), known) or f" Valid keys: {', '.join(known)}."
        raise ConfigError(f"{path}: unknown key `{key}` under [mcp.oidc].{hint}")
    fix = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise ConfigError(f"{path}: `{key}` under [mcp.oidc] cannot be used: {fix}.")
