"""`ariel status` and `ariel restart` reach a gateway that runs its own servers."""

import json

from tests.support.upstreams import is_running
from tests.support.web import eventually
from tests.support.wire import run


def test_a_private_gateways_servers_show_and_restart(fronts):
    with fronts.spawn("--no-shared") as client:
        client.tools()
        assert fronts.status()["private"] == []
        fronts.configure({"fx": fronts.server()})
        eventually(lambda: "fx_echo" in client.names())
        client("fx_echo", text="a")

        [gateway] = eventually(lambda: fronts.status()["private"])
        [before] = gateway["servers"]
        assert (gateway["pid"], gateway["client"]) == (client.process.pid, "wire")
        assert (before["server"], before["state"], before["calls"]) == ("fx", "up", 1)
        assert f"process {client.process.pid}, for wire" in fronts.command("status").stdout
        assert json.loads(run("status", "--json", "--data-dir", fronts.data).stdout)["private"] == []

        [after] = json.loads(fronts.command("restart", "fx", "--json").stdout)["servers"]
        assert is_running(after["pid"]) and not is_running(before["pid"])
        assert client("fx_echo", text="b") == {"text": "b"}
    assert not list(fronts.address.folder.glob("*.serve"))
