"""A gateway's runs, and what gateways share."""

import json

import pytest

from mcp_server.assembly import Resources, build_gateway
from mcp_server.audit_log import read_audit
from mcp_server.config import load_config
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import ClientChannel, InnerChannel
from tests.support.harness import text_of
from tests.support.upstreams import fixtures, is_running  # noqa: F401

pytestmark = pytest.mark.anyio


@pytest.fixture
def gateway_of(fixtures, tmp_path):  # noqa: F811
    server = fixtures.server()

    def gateway_of(entry=None, resources=None, **flags):
        path = tmp_path / "ariel.toml"
        path.write_text(fixtures.toml({"fx": server.entry | (entry or {})}))
        return build_gateway(load_config({"config": path, "data_dir": tmp_path / "data", **flags}), resources=resources)

    return gateway_of


async def call(gateway, name, **arguments):
    result = await gateway.call(name, arguments, gateway.local_caller)
    assert not result.get("isError"), text_of(result)
    return text_of(result)


async def test_a_gateway_runs_again_with_its_store_its_servers_and_one_audit_line_a_call(gateway_of):
    gateway = gateway_of()
    async with gateway.running():
        await call(gateway, "think", text="Ada drinks oolong tea")
        first = json.loads(await call(gateway, "fx_pid"))
    async with gateway.running():
        assert "oolong" in await call(gateway, "dream", query="tea")
        second = json.loads(await call(gateway, "fx_pid"))
    assert first != second and not is_running(first) and not is_running(second)
    audited = [record.tool for record in read_audit(gateway.config.settings.data_dir)]
    assert audited == ["think", "fx_pid", "dream", "fx_pid"] and gateway.on_call == []


async def test_overlapping_runs_are_refused_and_the_first_goes_on(gateway_of):
    gateway = gateway_of()
    async with gateway.running():
        pid = await call(gateway, "fx_pid")
        with pytest.raises(RuntimeError, match="already running"):
            async with gateway.running():
                pass
        assert await call(gateway, "fx_pid") == pid


class Stateless(ClientChannel):
    stateless = True
    capabilities = {"elicitation": {}}  # noqa: RUF012


@pytest.mark.parametrize("shared", [True, False])
async def test_a_confirmation_holds_only_among_gateways_with_the_same_resources(gateway_of, shared):
    resources = Resources() if shared else None
    asking, other = (gateway_of({"confirm": ["pid"]}, resources) for _ in range(2))
    viewer = asking.local_caller.viewer
    async with asking.running(), other.running():
        question = await asking.call("fx_pid", {}, Caller(viewer, channel=Stateless()))
        yes = {"requestState": question["requestState"], "inputResponses": {"confirm": {"action": "accept"}}}
        result = await other.call("fx_pid", {}, Caller(viewer, channel=InnerChannel(Stateless(), yes)))
    if resources:
        await resources.close()
    assert ("inputRequests" not in result) == shared


@pytest.mark.parametrize("shared", [True, False])
async def test_held_results_take_room_only_from_gateways_with_the_same_resources(gateway_of, shared):
    resources = Resources() if shared else None
    limits = {"result_tokens": 500, "result_cache_bytes": 150_000}
    first, second = (gateway_of({}, resources, user_id=owner, **limits) for owner in ("ann", "bob"))
    large = {"content": [{"type": "text", "text": "word " * 20_000}]}
    async with first.running(), second.running():
        assert "ariel_result(id=" in await call(first, "fx_give", result=large)
        preview = await call(second, "fx_give", result=large)
    if resources:
        await resources.close()
    assert ("ariel_result(id=" not in preview) == shared
