"""An authorization server, and a remote server that it guards."""

import pytest

from tests.support.auth_server import AuthServer
from tests.support.remote_server import RemoteServer


@pytest.fixture
def provider():
    with AuthServer() as server:
        yield server


@pytest.fixture
def remote(provider):
    with RemoteServer() as server:
        provider.guard(server)
        yield server
