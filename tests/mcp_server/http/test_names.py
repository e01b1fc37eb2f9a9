import pytest

from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.http.address import AllowedHosts, listen

PUBLIC = "https://Ariel.example.com/team/mcp, ariel.internal,http://bücher.example:8080,"


def names(**flags):
    return AllowedHosts(load_config({"public_url": PUBLIC, **flags}))


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.1:8000", "[::1]:80", "ariel.example.com.:443", "xn--bcher-kva.example:8080"]
)
def test_known_hosts(host):
    assert names().allows_host(host)


@pytest.mark.parametrize(
    "host",
    ["", "[", "localhost:x", "localhost.example", "a@localhost", "localhost/x", "x.ariel.example.com", "192.0.2.1"],
)
def test_unknown_hosts(host):
    assert not names().allows_host(host)


def test_a_server_open_to_the_network_is_known_by_any_address_but_not_any_name():
    assert names(host="0.0.0.0").allows_host("192.0.2.1:8000")
    assert not names(host="0.0.0.0").allows_host("other.example")


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("https://ariel.example.com", True),
        ("https://ariel.example.com:443", True),
        ("http://ariel.internal:3000", True),
        ("http://ariel.example.com", False),
        ("https://ariel.example.com:8443", False),
        ("http://localhost:3000", False),
        ("ariel.internal", False),
        ("", False),
    ],
)
def test_origins_behind_a_proxy(origin, allowed):
    assert names().allows_origin(origin, "ariel.example.com") is allowed


@pytest.mark.parametrize("given", ["*", "*.example.com", "ftp://a.example", "a b", "https://me:hunter2@a.example"])
def test_a_bad_public_url_is_refused_without_being_quoted(given):
    with pytest.raises(ConfigError, match="`public_url` from --public-url") as raised:
        names(public_url=given)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_without_keys_no_socket_is_made_beyond_loopback(host, monkeypatch):
    monkeypatch.setattr("socket.socket", lambda *_: pytest.fail("a socket was made"))
    with pytest.raises(ConfigError, match="loopback only"):
        listen(load_config({"auth": False, "host": host}))
