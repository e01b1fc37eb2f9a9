"""The `oauth` table of a server's entry."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from mcp_server.settings import Names

Grant = Literal["authorization_code", "client_credentials"]


class OAuthTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    client_id: str = ""
    client_secret: str = ""
    scopes: Names = []
    grant: Grant | None = None
