"""Mocks that keep the rules of Google's and Entra's docs, and refuse what those providers refuse."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from mcp_server.upstream.transports.transport import UpstreamError
from tests.support.auth_server import CLIENT, AuthServer, account_of, refusal_of
from tests.support.remote_server import Reply

PEM = serialization.Encoding.PEM


class Provider(AuthServer):
    """It has its own paths and metadata, and keeps the parameters of each sign-in."""

    paths, metadata = ("/authorize", "/token"), {}

    def __init__(self):
        super().__init__()
        self.asked = []

    def answer(self, request):
        address = urlsplit(request.path)
        if address.path == self.paths[0]:
            self.asked.append(dict(parse_qsl(address.query)))
            request.path = f"/authorize?{address.query}"
            return super().answer(request)
        if address.path == self.paths[1]:
            return self._token(request, dict(parse_qsl(request.body.decode())))
        reply = super().answer(request)
        endpoints = {
            "authorization_endpoint": self.origin + self.paths[0],
            "token_endpoint": self.origin + self.paths[1],
        }
        return Reply(200, reply.body | endpoints | self.metadata)


class Google(Provider):
    """A refresh token needs `access_type=offline`, and after the first sign-in `prompt=consent` too."""

    paths = ("/o/oauth2/v2/auth", "/token")

    def _token(self, request, form):
        reply, asked = super()._token(request, form), self.asked[-1]
        consented = len(self.asked) == 1 or asked.get("prompt") == "consent"
        if "code" in form and not (asked.get("access_type") == "offline" and consented):
            del reply.body["refresh_token"]
        return reply


class Entra(Provider):
    """It grants scopes under shorter names, and wants them again at a refresh."""

    paths = ("/tenant/oauth2/v2.0/authorize", "/tenant/oauth2/v2.0/token")

    def __init__(self):
        super().__init__()
        self.issuer, self.certificate = f"{self.origin}/tenant/v2.0", None
        self.metadata = {"scopes_supported": ["openid", "offline_access"], "code_challenge_methods_supported": []}

    def _token(self, request, form):
        if "client_assertion" in form:
            if not self._accepts(form["client_assertion"]):
                return refusal("invalid_client", "AADSTS700027")
            form |= CLIENT
        if form["grant_type"] == "refresh_token":
            if form.get("scope") != self.asked[-1]["scope"]:
                return refusal("invalid_request", "AADSTS90009")
            if form["refresh_token"] not in self.refresh:
                return refusal("invalid_grant", "AADSTS700082")
        reply = super()._token(request, form)
        if reply.status == 200:
            if "offline_access" not in reply.body["scope"]:
                del reply.body["refresh_token"]
            reply.body["scope"] = "read"
        return reply

    def _accepts(self, assertion):
        digest = hashlib.sha256(self.certificate.public_bytes(serialization.Encoding.DER)).digest()
        if jwt.get_unverified_header(assertion).get("x5t#S256") != base64.urlsafe_b64encode(digest).decode().strip("="):
            return False
        options = {"require": ["nbf", "exp", "jti", "sub"], "verify_aud": False}
        claims = jwt.decode(assertion, self.certificate.public_key(), ["PS256", "RS256"], options)
        return claims["aud"] == self.origin + self.paths[1]


def refusal(error, code):
    return Reply(400, {"error": error, "error_description": f"{code}: Not for the log."})


ENTRA = CLIENT | {"assume_pkce_support": True, "scopes": ["read"]}


@pytest.fixture
def provider(request):
    with request.param() as server:
        yield server


def at(kind):
    return pytest.mark.parametrize("provider", [kind], indirect=True)


@at(Google)
def test_a_google_login_outlasts_its_hour_also_the_second_time(front, login, provider):
    ariel = front(oauth=CLIENT | {"authorization_params": {"hd": "example.org"}})
    for account in ("alice", "bob"):
        login(account)
        assert account_of(ariel) == account
        provider.access.clear()
        assert account_of(ariel) == account
    assert provider.asked[-1]["hd"] == "example.org"


@at(Google)
def test_an_empty_parameter_is_removed(front, login, provider):
    front(oauth=CLIENT | {"authorization_params": {"access_type": ""}})
    login()
    assert "access_type" not in provider.asked[0]


@at(Entra)
def test_entra_gets_no_prompt_and_the_requested_scopes_at_each_refresh(front, login, provider):
    ariel = front(oauth=ENTRA)
    login()
    assert "prompt" not in provider.asked[0] and provider.asked[0]["scope"] == "read offline_access"
    for _ in range(2):
        assert account_of(ariel) == "alice"
        provider.access.clear()
    assert account_of(ariel) == "alice" and len(provider.spent) == 2


@at(Entra)
def test_entra_gets_a_prompt_that_is_asked_for(front, login, provider):
    front(oauth=ENTRA | {"authorization_params": {"prompt": "consent"}})
    login()
    assert provider.asked[0]["prompt"] == "consent"


@at(Entra)
def test_a_failed_refresh_shows_the_providers_codes_at_every_call(front, login, provider):
    ariel = front(oauth=ENTRA)
    login()
    assert account_of(ariel) == "alice"
    provider.access.clear()
    provider.refresh.clear()
    for _ in range(2):
        refused = refusal_of(ariel)
        assert "invalid_grant" in refused and "AADSTS700082" in refused and "Not for the log" not in refused


@at(Entra)
@pytest.mark.parametrize(("given", "cause"), [(None, ""), ("", "in `oauth.certificate`"), ("cert.pem", "no PEM")])
def test_entra_accepts_a_keys_assertion(front, provider, given, cause):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=ariel")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    provider.certificate = builder.sign(key, hashes.SHA256())
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    certificate = provider.certificate.public_bytes(PEM).decode() if given is None else given
    oauth = {"client_id": "registered", "private_key": private, "certificate": certificate, "scopes": ["read"]}
    ariel = front(grant="client_credentials", oauth=oauth)
    if cause:
        assert cause in refusal_of(ariel)
    else:
        assert account_of(ariel) == "machine"


@pytest.mark.parametrize(
    ("provider", "published", "oauth"),
    [(Provider, "https://cf.example.org", CLIENT), (Entra, "https://login.example.org/{tenantid}/v2.0", ENTRA)],
    indirect=["provider"],
)
def test_metadata_of_another_issuer_is_refused_with_the_key_that_accepts_it(front, login, provider, published, oauth):
    provider.metadata = provider.metadata | {"issuer": published}
    front(oauth=oauth)
    with pytest.raises(UpstreamError, match=r"oauth\.allow_issuer_mismatch = true"):
        login()
    ariel = front(oauth=oauth | {"allow_issuer_mismatch": True})
    login()
    provider.access.clear()
    assert account_of(ariel) == "alice"


@at(Provider)
@pytest.mark.parametrize(("offered", "asked"), [([], "read"), (["offline_access"], "read offline_access")])
def test_scopes_keep_offline_access_where_it_is_offered(front, login, provider, offered, asked):
    provider.metadata = {"scopes_supported": offered}
    front(oauth=CLIENT | {"scopes": ["read"]})
    login()
    assert provider.asked[0]["scope"] == asked
