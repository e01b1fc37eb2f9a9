"""Logins with a real keychain, a locked one and none."""

import json
import os
import subprocess

import pytest

from tests.support.auth_server import CLIENT, AuthServer
from tests.support.keychain import BUS
from tests.support.remote_server import RemoteServer
from tests.support.wire import ARIEL, run


class Account:
    def __init__(self, fixtures, provider, remote):
        self._fixtures, self.provider, self._url = fixtures, provider, remote.url
        self.configure()

    def configure(self, **keys):
        self.flags = self._fixtures.flags({"fx": {"url": self._url, **keys}})[:4]

    def sign_in(self, account="alice", without=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {name: value for name, value in os.environ.items() if name != without}
        with subprocess.Popen(
            [ARIEL, "login", "fx", "--no-browser", *self.flags], text=True, env=env, **pipes
        ) as login:
            address = login.stdout.readline().strip()
            return login.communicate(self.provider.approve(address, account) + "\n" if address else "", timeout=60)[1]

    def call(self):
        """With a new access token."""
        self.provider.access.clear()
        done = run("call", "fx_headers", *self.flags)
        return done.stdout + done.stderr

    def tokens_on_disk(self):
        stored = b"".join(path.read_bytes() for path in self._fixtures.folder.rglob("*") if path.is_file())
        return [token for token in self.provider.issued if token.encode() in stored]


@pytest.fixture
def account(fixtures):
    with AuthServer() as provider, RemoteServer() as remote:
        provider.guard(remote)
        yield Account(fixtures, provider, remote)


def test_a_plain_login_works_until_a_new_one_replaces_it_with_an_encrypted_one(keychain, account, monkeypatch):
    account.sign_in(without=BUS)
    assert "access_denied" in account.sign_in("nobody")
    assert "alice" in account.call() and account.tokens_on_disk()
    findings = json.loads(run("doctor", "--json", *account.flags).stdout)["findings"]
    assert "1 login without encryption." in [finding["detail"] for finding in findings]

    account.sign_in("bob")
    monkeypatch.delenv(BUS)
    assert "bob" in account.call() and not account.tokens_on_disk()
    assert "--force" in run("secret", "remove", "ariel/logins", *account.flags).stderr
    keychain.lock()
    assert "The keychain is locked" in account.call() and "The keychain is locked" in account.sign_in()
    run("secret", "remove", "ariel/logins", "--force", *account.flags)
    assert "ariel login fx" in account.call()
    account.sign_in("carol")
    assert "carol" in account.call()


def test_a_grant_without_a_person_is_encrypted_too_and_outlasts_its_key(keychain, account):
    account.configure(grant="client_credentials", oauth=CLIENT | {"scopes": ["read"]})
    assert "Bearer [masked]" in account.call() and not account.tokens_on_disk()
    keychain.lock()
    assert "Bearer [masked]" in account.call() and not account.tokens_on_disk()
    keychain.unlock()
    run("secret", "remove", "ariel/logins", "--force", *account.flags)
    assert "Bearer [masked]" in account.call() and not account.tokens_on_disk()
