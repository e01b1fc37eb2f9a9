import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server.wrap.trace_context import with_trace_context

NEW = {"traceparent": "new"}
NAMES = st.sampled_from(["_meta", "params", "traceparent", '"}', "é"])
VALUES = st.recursive(st.none() | st.integers() | NAMES, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner))
OBJECTS = st.dictionaries(NAMES, VALUES, max_size=3)


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        (
            b'\xef\xbb\xbf{ "params" : {"arguments":{"n":1.10,"m":1e999,"s":"\xff\\u00e9"}} }\r\n',
            b'\xef\xbb\xbf{ "params" : {"_meta":{"traceparent":"new"},"arguments":{"n":1.10,"m":1e999,"s":"\xff\\u00e9"}} }\r\n',  # noqa: E501
        ),
        (
            b'{"params":{"a":"old","_meta":{"traceparent": "old"}}}',
            b'{"params":{"a":"old","_meta":{"traceparent": "new"}}}',
        ),
        (b'{"params":{"_meta":{ }}}', b'{"params":{"_meta":{"traceparent":"new" }}}'),
        (b'{"params":{"_meta":7}}', b'{"params":{"_meta":7}}'),
        (b'{"params":[]}', b'{"params":[]}'),
    ],
)
def test_only_the_context_changes(line, sent):
    assert with_trace_context(line, NEW) == sent


@given(OBJECTS, OBJECTS, OBJECTS, st.sampled_from([None, 1]))
def test_it_agrees_with_editing_the_decoded_message(message, params, meta, indent):
    line = json.dumps(message | {"params": params | {"_meta": meta}}, indent=indent).encode()
    assert json.loads(with_trace_context(line, NEW)) == message | {"params": params | {"_meta": meta | NEW}}
