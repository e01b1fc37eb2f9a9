"""Access tokens of an identity provider. `scripts/bench oidc` does the same with a real provider."""

import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from tests.support.web import Refused, Served, eventually, refusal_of
from tests.support.wire import ARIEL, ERAS, LEGACY
from tiers import Exposure

AUDIENCE = "https://ariel.example.com/mcp"
METADATA = "/.well-known/oauth-protected-resource/mcp"
GROUPS = """
[mcp.oidc.groups]
writers = "wiki"
analysts = ["insight", "graph"]
everything = "all"
ops = "operator"
auditors = { read_only = true, operator = true }
"""


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Documents)
        self.issuer, self.down = f"http://127.0.0.1:{self.server_port}/realm", False
        self.keys = [RSAKey.generate_key(2048, {"kid": "first"})]

    def token(self, sub="alice", *, key=None, alg="RS256", **claims):
        claims = {"iss": self.issuer, "aud": AUDIENCE, "sub": sub, "exp": int(time.time()) + 600, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": alg, "kid": self.keys[-1].kid}, claims, key or self.keys[-1], algorithms=[alg])

    def toml(self, more=""):
        return f'[mcp.oidc]\nissuer = "{self.issuer}"\naudience = "{AUDIENCE}"\n{more}'


class Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        provider = self.server
        documents = {
            "/realm/.well-known/openid-configuration": {"issuer": provider.issuer, "jwks_uri": f"{provider.issuer}/k"},
            "/realm/k": {"keys": [key.as_dict(private=False) for key in provider.keys]},
        }
        self.send_response(500 if provider.down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(documents[self.path]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def server(provider, tmp_path_factory):
    settings = {"expose": "operator", "public_url": "https://ariel.example.com"}
    with Served(tmp_path_factory.mktemp("oidc"), toml=provider.toml(GROUPS), **settings) as server:
        yield server


def test_a_401_leads_to_the_provider(server, provider):
    for host, base in [("ariel.example.com", "https://ariel.example.com"), ("localhost:1", "http://localhost:1")]:
        refused = server.fetch("/mcp", method="POST", headers={"Host": host})
        assert refused.status == 401
        assert refused.headers["WWW-Authenticate"] == f'Bearer realm="ariel", resource_metadata="{base}{METADATA}"'
        metadata = json.loads(server.fetch(METADATA, headers={"Host": host}).text)
        assert (metadata["resource"], metadata["authorization_servers"]) == (f"{base}/mcp", [provider.issuer])


@pytest.mark.parametrize("era", ERAS)
def test_a_token_names_the_owner_as_a_key_does(server, provider, era):
    owner = f"owner of {era}"
    server.client(provider.token(owner, groups=["everything"]), era)("memory_episode_save", summary="Mine", user_id="b")
    assert "Mine" in str(server.client(server.key(owner), era)("memory_episode_list"))
    other = server.client(provider.token("b", groups=["everything"]), era)
    assert "Mine" not in str(other("memory_episode_list", user_id=owner))


def test_groups_narrow_as_a_key_does_and_only_a_group_makes_an_operator(server, provider):
    for groups, key in [
        (["writers", "unlisted"], {"surface": Exposure("wiki")}),
        ("writers", {"surface": Exposure("wiki")}),
        (["writers", "analysts"], {"surface": Exposure("wiki,insight,graph")}),
        (["everything"], {}),
        (["operator", "admin"], {"surface": Exposure("primitives")}),
        (None, {"surface": Exposure("primitives")}),
        (["ops"], {"operator": True}),
        (["auditors", "writers"], {"operator": True, "surface": Exposure(read_only=True)}),
    ]:
        token = provider.token(groups=groups, operator=True)
        assert server.client(token).names() == server.client(server.key(**key)).names(), groups
        assert server.fetch("/metrics", token).status == (200 if "operator" in key else 403)


@pytest.mark.parametrize("claims", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_someone_in_too_many_groups_for_entra_is_refused_with_the_cause(server, provider, claims):
    refused = server.fetch("/mcp", provider.token(**claims), method="POST")
    assert refused.status == 403 and "too many groups" in refused.text
    assert server.client(provider.token(groups=["writers"], _claim_names={"photo": "src1"})).names()


def test_a_wrong_token_is_401_and_reaches_no_log(server, provider):
    good = provider.token()
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none","kid":"first"}').decode().rstrip("=")
    wrong = {
        "issuer": provider.token(iss="https://other.example"),
        "audience": provider.token(aud="another-service"),
        "no audience": provider.token(aud=None),
        "expired": provider.token(exp=int(time.time()) - 5),
        "no expiry": provider.token(exp=None),
        "not yet": provider.token(nbf=int(time.time()) + 500),
        "signature": provider.token(key=RSAKey.generate_key(2048)),
        "RS512": provider.token(alg="RS512"),
        "ES256": provider.token(alg="ES256", key=ECKey.generate_key("P-256")),
        "HS256": provider.token(alg="HS256", key=OctKey.generate_key(256)),
        "none": f"{unsigned}.{good.split('.')[1]}.",
        "opaque": "not-a-jwt",
        "garbled": "W10.W10.é",
    }
    for fault, token in wrong.items():
        refused = refusal_of(server.client(token).tools)
        assert refused.status == 401, fault
        assert 'error="invalid_token", resource_metadata=' in refused.headers["WWW-Authenticate"]
        assert token not in refused.text + server.stderr
    assert server.client(good).names() and good not in server.stderr
    refused = refusal_of(server.client(provider.token(sub=None)).tools)
    assert refused.status == 403 and "owner_claim" in refused.text


def test_expiry_ends_a_stream_and_a_refreshed_token_keeps_the_session(server, provider):
    client = server.client(provider.token(groups=["writers"], exp=int(time.time()) + 4), LEGACY)
    assert list(client.stream()) == []
    assert refusal_of(client.tools).status == 401
    for stranger in (provider.token("bob", groups=["writers"]), provider.token(groups=["ops"])):
        client.headers["Authorization"] = f"Bearer {stranger}"
        assert refusal_of(client.tools).status == 404
    client.headers["Authorization"] = f"Bearer {provider.token(groups=['writers'])}"
    assert "wiki_add" in client.names()


def test_an_outage_is_503_then_other_claims_work(tmp_path, provider):
    def names(token):
        try:
            return server.client(token).names()
        except Refused:
            return None

    more = 'owner_claim = "email"\ngroups_claim = "realm.roles"\ngroups = { staff = "wiki", "*" = "graph" }'
    with Served(tmp_path, toml=provider.toml(more), expose="all") as server:
        staff = {"email": "a@example.com", "realm": {"roles": ["staff"]}}
        provider.down = True
        try:
            for _ in range(3):
                assert refusal_of(server.client(provider.token(**staff)).tools).status == 503
            assert server.client(server.key()).names()
        finally:
            provider.down = False
        assert "wiki_add" in eventually(lambda: names(provider.token(**staff)))
        assert server.stderr.count("get 503") == 1
        others = names(provider.token(email="b@example.com"))
        assert "memory_graph_add" in others and "wiki_add" not in others
        assert refusal_of(server.client(provider.token(**staff, email_verified=False)).tools).status == 403


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('issuer = "https://id.example"', "needs `audience`"),
        ('issuer = "https://id.example"\naudience = ""', "`audience.0`"),
        ('issuer = "http://id.example"\naudience = "a"', "https://"),
        ('isuer = "https://id.example"\naudience = "a"', "Did you mean 'issuer'"),
        ('issuer = "https://id.example"\naudience = "a"\nalgorithm = "HS256"', "RS256"),
        ('issuer = "https://id.example"\naudience = "a"\ngroups.x = { operater = true }', "Did you mean 'operator'"),
    ],
)
def test_a_bad_table_is_refused_with_its_fix(tmp_path, table, message):
    (tmp_path / "ariel.toml").write_text(f"[mcp.oidc]\n{table}")
    with pytest.raises(ConfigError, match=message):
        load_config({"config": tmp_path / "ariel.toml"})


def test_a_group_with_an_unknown_tier_stops_the_start(tmp_path, provider):
    (tmp_path / "ariel.toml").write_text(provider.toml('groups.staff = "wikki"'))
    command = [ARIEL, "serve", "--transport", "http", "--port", "0", "--config", tmp_path / "ariel.toml"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2 and "'staff'" in ended.stderr and "'wiki'" in ended.stderr
