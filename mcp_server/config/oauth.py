"""The `oauth` table of a server's entry."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from mcp_server.settings import Names

Grant = Literal["authorization_code", "client_credentials"]
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class OAuthTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    client_id: str = ""
    client_secret: str = ""
    scopes: Names = []
    grant: Grant | None = None
    issuer: str = ""
    resource: str = ""
    redirect_uri: str = ""
    client_metadata_url: str = ""
    private_key: str = ""
    algorithm: Algorithm = "RS256"
    assume_pkce_support: bool = False
