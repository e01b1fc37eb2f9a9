import pytest

from tests.support.wire import LEGACY, MODERN, WireError, serve

HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "wire", "version": "1"}}


@pytest.mark.parametrize("answered", [False, True])
def test_a_client_that_gives_up_on_discovery_gets_the_handshake(answered):
    with serve(era=MODERN) as ariel:
        probe = ariel.begin("server/discover")
        if answered:
            ariel.finish(probe)
        ariel.send({"method": "notifications/cancelled", "params": {"requestId": probe}})
        ariel.era = LEGACY
        assert ariel.request("initialize", HELLO)["protocolVersion"] == LEGACY
        ariel.send({"method": "notifications/initialized"})
        ariel("think", text="We deploy on Tuesdays")
        assert "Tuesdays" in str(ariel("dream", query="deploy"))
    assert ariel.process.returncode == 0


def test_a_client_that_has_used_the_stateless_era_stays_in_it():
    with serve(era=MODERN) as ariel:
        ariel.request("server/discover")
        names = ariel.names()
        ariel.era = LEGACY
        with pytest.raises(WireError, match="handshake is not accepted"):
            ariel.request("initialize", HELLO)
        ariel.era = MODERN
        assert ariel.names() == names
