"""The settings that the Catalog screen shows: those in force, or those that its address tries."""

from dataclasses import dataclass, field, replace

from starlette.requests import Request

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.gateway import costs
from mcp_server.reports.trial import tried_gateway
from mcp_server.web.site import site_of
from tiers import ExposureError


@dataclass(frozen=True)
class Trial:
    """The form's values, and the gateway that they lead to. With none, or bad ones, it is the one in force."""

    gateway: AssembledGateway
    now: costs.Overview
    expose: str
    meta: str
    profile: bool
    tried: costs.Overview | None = None
    error: str = ""
    query: dict[str, object] = field(default_factory=dict)
    """What a link needs to keep the trial."""

    @property
    def shown(self) -> costs.Overview:
        return self.tried or self.now

    @property
    def warnings(self) -> tuple[str, ...]:
        """About the selection."""
        return costs.current_surface(self.gateway).selection.warnings

    @property
    def pending(self) -> list[str]:
        """The servers whose tools are not known, and that can be started. A warning names the others."""
        unusable = {server.served.name for server in self.gateway.upstreams.servers.values() if server.served.problem}
        tiers = self.gateway.inventory.catalog.tiers.values()
        return [tier.server for tier in tiers if tier.pending and tier.server and tier.server not in unusable]


def trial_of(request: Request) -> Trial:
    """It blocks. Its gateways share nothing with the site's, so a thread may build them."""
    gateway = build_gateway(load_config(site_of(request).flags))
    now = costs.overview(gateway)
    in_force = Trial(gateway, now, now.selection, now.meta, now.setting == "profile")
    given = request.query_params
    if "expose" not in given and "meta" not in given:
        return in_force
    trial = replace(in_force, meta=given.get("meta") or now.meta)
    if "expose" in given:
        trial = replace(trial, expose=given["expose"].strip(), profile="profile" in given)
    try:
        gateway = tried_gateway(gateway, trial.expose, trial.meta, profile=trial.profile)
    except (ExposureError, ConfigError) as error:
        return replace(trial, error=str(error))
    tried = costs.overview(gateway)
    trial = replace(trial, gateway=gateway, tried=tried, expose=trial.expose or tried.selection, meta=tried.meta)
    return replace(trial, query={"expose": trial.expose, "meta": trial.meta, "profile": "1" * trial.profile})
