"""An `openapi` entry, and the launch that it gives."""

import pytest

from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.environment import Environment
from mcp_server.config.launch import launch_of
from mcp_server.config.variables import EntryError

ENTRY = {"openapi": "api.yaml", "url": "http://127.0.0.1:9"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"url": ""}, "needs `url`"),
        ({"command": "x"}, "`command` does not go with `openapi`"),
        ({"transport": "sse"}, "`transport` does not go with `openapi`"),
        ({"oauth": {}}, "`oauth` does not go with `openapi`"),
        ({"headers_command": ["x"]}, "credential in `headers`"),
        ({"openapi": "", "path_slashes": True}, "only with `openapi`"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(change, said):
    assert said in read_entry(ENTRY | change)[1]


@pytest.mark.parametrize("document", ["file:///api.yaml", "http://", " "])
def test_the_document_is_a_path_or_a_web_address(tmp_path, document):
    with pytest.raises(EntryError, match="its `openapi` is"):
        launch_of(Entry(**ENTRY | {"openapi": document}), tmp_path)


def test_a_path_that_no_file_can_have_is_left_to_the_child(tmp_path):
    assert launch_of(Entry(**ENTRY | {"openapi": "a\0b"}), tmp_path).command


def test_a_secret_in_the_documents_address_is_masked(tmp_path):
    launch = launch_of(Entry(**ENTRY | {"openapi": "http://127.0.0.1:9/api?token=s3cret-value"}), tmp_path)
    assert "s3cret" not in launch.mask("bad s3cret-value") + " ".join(launch.args)


def test_all_projects_have_one_catalog(tmp_path):
    launches = [launch_of(Entry(**ENTRY), tmp_path, environment=Environment({}, tmp_path / name)) for name in "ab"]
    assert launches[0].catalog_key == launches[1].catalog_key
