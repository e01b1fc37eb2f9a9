import asyncio
import json

import pytest

from mcp_server.config.openapi import Api
from mcp_server.openapi.client import ApiClient
from mcp_server.openapi.document import read_document
from mcp_server.openapi.operations import operations_of
from tests.support.harness import Calls
from tests.support.http_api import HttpApi


class Loaded(Calls):
    """What the child makes of an API, in the test's own process."""

    def __init__(self, api, runner):
        self.warnings, self._runner = [], runner
        self.document = runner.run(read_document(api, self.warnings))
        self.client = ApiClient(api.url, api.headers)
        self.operations = operations_of(self.document, self.client, api.path_slashes, self.warnings)

    def tools(self):
        return [operation.definition(name) for name, operation in self.operations.items()]

    def call(self, name, arguments):
        return self._runner.run(self.operations[name].call(arguments))


@pytest.fixture
def api():
    with HttpApi() as server:
        yield server


@pytest.fixture
def load(api, tmp_path):
    """`load(paths)`, `load(b"a whole file")` or `load("a path or URL")`."""
    made = []

    def load(source, *, url=api.url, headers=None, path_slashes=False, **fields):
        if isinstance(source, dict):
            source = json.dumps({"openapi": "3.1.0", "paths": source, **fields}).encode()
        if isinstance(source, bytes):
            (tmp_path / "api").write_bytes(source)
            source = str(tmp_path / "api")
        made.append(Loaded(Api(source, url, headers or {}, path_slashes), runner))
        return made[-1]

    with asyncio.Runner() as runner:
        yield load
        for loaded in made:
            runner.run(loaded.client.aclose())
