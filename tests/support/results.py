"""A gateway in front of the fixture server, for tests of previews and scripts."""

from tests.support.fixture_server import ECHO, READS

_OPEN = {"type": "object", "additionalProperties": True}
_NAMES = ("give", "big", "hang", "chatter", "ask", "fail")
READING_TOOLS = [ECHO, *({"name": name, "inputSchema": _OPEN, "annotations": READS} for name in _NAMES)]


def gateway_with_fixture(start, fixtures, entry=None, **flags):
    """An in-process gateway whose server is `fx`; `.fixture` is that server."""
    server = fixtures.server(tools=READING_TOOLS)
    gateway = start(toml=fixtures.toml({"fx": server.entry | (entry or {})}), **flags)
    gateway.fixture = server
    gateway.tools()
    return gateway


def text_result(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def id_of(result):
    return result["_meta"]["ariel/result"]["id"]


def pieces_of(gateway, result_id, **selection):
    """The first block of every answer, following `next` to the end."""
    pieces, offset = [], 0
    while offset is not None:
        answer = gateway.call("ariel_result", {"id": result_id, "offset": offset, **selection})
        assert not answer["isError"], answer
        pieces.append(answer["content"][0]["text"])
        offset = answer["_meta"]["ariel/result"].get("next")
    return pieces


def page_snapshot():
    """A shop's page as Playwright writes it: twelve aisles between a long navigation and a long footer."""

    def links(name):
        return "".join(
            f'    - link "{name} {number}" [ref=l{number}]:\n      - /url: /{number}\n' for number in range(80)
        )

    main = ""
    for aisle in range(12):
        main += f'    - heading "Aisle {aisle}" [level=2] [ref=h{aisle}]\n    - list:\n'
        for item in range(30):
            main += f"      - listitem [ref=i{aisle}x{item}]:\n        - text: The product {item} of its aisle\n"
    tree = f"  - navigation:\n{links('Menu')}  - main [ref=m]:\n{main}  - contentinfo:\n{links('Legal')}"
    return f"### Page\n- Page URL: http://shop.test/\n### Snapshot\n```yaml\n- generic [ref=e1]:\n{tree}```"
