"""A preview tells the truth, in each way that Ariel can be served."""

import json
import re
from contextlib import ExitStack

import pytest

from mcp_server.messages import text_block
from tests.support import unruly_server
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.results import READING_TOOLS, id_of, page_snapshot, pieces_of, text_result
from tests.support.web import Served, Web
from tests.support.wire import ARIEL, ERAS, LEGACY, MODERN, Wire
from tests.support.wrapping import command_of

SAVINGS = ("--result-tokens", "3000", "--scripts", "read")
WAYS = ("private", "shared", "http", "wrapped", "wrapped and shared")
CODEX = {"name": "codex-mcp-client", "version": "1"}
LOG = "".join(f"line {number} of the log\n" for number in range(2000))
ROWS = [{"id": number, "city": "Köln", "office": "東京 R&D", "folder": "C:\\work"} for number in range(400)]
SHARED_PARTS = "x = [1]\nfor _ in range(40): x = [x, x]\n"


class Way(Fronts):
    """One way to serve the fixture server, whose tool `give` answers with its argument."""

    def __init__(self, folder, name):
        super().__init__(folder)
        self.name, self.fixtures = name, {era: self.server(tools=READING_TOOLS, era=era) for era in ERAS}
        self.tool = "give" if name.startswith("wrapped") else "fx_give"
        self.configure({"fx": self.fixtures[LEGACY]})
        if name == "http":
            toml = self.config.read_text()
            self.served = self.enter_context(Served(folder, *SAVINGS, toml=toml, script_cpu_seconds=0.3))

    def wire(self, era=LEGACY, owner="ann", cwd=None):
        """A client that has not said hello yet."""
        if self.name == "http":
            return Web(self.served.port, self.served.key(owner), era)
        flags = [*self.place, *SAVINGS, "--user-id", owner]
        command = ["serve", *flags, "--no-memory", "--shared" if self.name == "shared" else "--no-shared"]
        if self.name.startswith("wrapped"):
            sharing = ["--share", "owner"] if self.name.endswith("shared") else []
            command = ["wrap", "fx", *flags, *sharing, "--", *command_of(self.fixtures[era])]
        env = {"ARIEL_SHARED_LINGER": 60, "ARIEL_SCRIPT_CPU_SECONDS": 0.3}
        return Wire([ARIEL, *command], era=era, env=env, cwd=cwd or self.folder)

    def give(self, client, result):
        return client.call(self.tool, {"result": result})

    def value(self, client, result, code="value", more=""):
        """The blocks that a script answers with, given the result's `value`."""
        answer = client.call(
            "ariel_run", {"code": f"value = await call({self.tool!r}, result={result!a}{more})\n{code}"}
        )
        assert not answer["isError"], answer
        return [block["text"] for block in answer["content"]]


@pytest.fixture(scope="module", params=WAYS)
def way(request, tmp_path_factory):
    with Way(tmp_path_factory.mktemp("previews"), request.param) as made:
        yield made


@pytest.fixture(scope="module")
def client(way):
    with way.wire() as wire:
        wire.tools()
        yield wire


def grep(client, preview, wanted):
    found = client.call("ariel_result", {"id": id_of(preview), "grep": wanted})
    return found["_meta"]["ariel/result"]["matches"], found["content"][0]["text"]


def test_a_preview_is_one_block_that_begins_with_its_notice(way, client):
    preview = way.give(client, text_result(LOG))
    (block,) = preview["content"]
    notice, rest = block["text"].split("\n", 1)
    assert notice.startswith("[Preview of 2,000 lines") and id_of(preview) in notice and rest.startswith("line 0 ")


@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_hands_results_to_a_script_gets_them_whole(way, era):
    codex = way.wire(era)
    codex.client = CODEX
    with codex:
        codex.tools()
        assert [text_of(way.give(codex, text_result(LOG))) for _ in range(2)] == [LOG, LOG]
        if era == MODERN and way.name != "http":  # a request need not repeat the name of the greeting
            codex.request("server/discover")
            codex.client = None
            assert text_of(way.give(codex, text_result(LOG))) == LOG


def test_grep_finds_what_json_has_escaped(way, client):
    preview = way.give(client, text_result(json.dumps(ROWS, indent=2).replace("&", "\\u0026")))
    for wanted in ("Köln", "東京", "R&D", "C:\\\\work", '"city":"Köln"'):
        assert wanted in text_of(preview) and grep(client, preview, wanted)[0] == len(ROWS)
    assert grep(client, preview, "C:\\work")[0] == len(ROWS)
    assert '4:    "city": "Köln",' in grep(client, preview, "köln")[1]


def test_a_block_for_each_item_is_a_list(way, client):
    result = {"content": [text_block(json.dumps(row, indent=2)) for row in ROWS]}
    preview = way.give(client, result)
    assert "(root): list of 400 items" in text_of(preview)
    assert pieces_of(client, id_of(preview), path="/399/id") == ["399"]
    assert way.value(client, result, "[len(value), value[7]['id']]") == ["[400,7]"]


def test_structured_content_that_wraps_the_text_counts_once_and_a_script_gets_the_text(way, client):
    text = " word" * 2500
    for structured in ({"result": text}, {"content": [text_block(text)]}):
        result = text_result(text, structuredContent=structured)
        assert way.give(client, result)["structuredContent"] == structured
        assert way.value(client, result, "value.count('word')") == ["2500"]


def test_a_script_can_reach_both_the_text_and_its_metadata(way, client):
    result = text_result(LOG, structuredContent={"lines": 2000})
    answer, note = way.value(client, result)
    assert answer == '{"lines":2000}' and "also gave text" in note and "_raw=True" in note
    both = way.value(client, result, "[len(value['text']), value['structured']]", ", _raw=True")
    assert both == [f'[{len(LOG)},{{"lines":2000}}]']


def test_a_snapshot_gets_an_outline_whose_offsets_can_be_read_from(way, client):
    preview = way.give(client, text_result(page_snapshot()))
    offset = re.search(r'\[offset (\d+)\] +- heading "Aisle 7"', text_of(preview))[1]
    piece = client.call("ariel_result", {"id": id_of(preview), "offset": int(offset)})
    assert text_of(piece).startswith('    - heading "Aisle 7"')


def test_the_next_front_of_that_owner_and_folder_finds_a_result_or_is_told_the_cause(way):
    with way.wire() as first:
        first.tools()
        result_id = id_of(way.give(first, text_result(LOG)))
    (elsewhere := way.folder / "elsewhere").mkdir()
    with ExitStack() as stack:
        second = stack.enter_context(way.wire())
        if not way.name.endswith("shared"):
            cause = {"private": "`--shared`", "wrapped": "`--share owner`", "http": "the key that made the call"}
            assert cause[way.name] in second.error("ariel_result", id=result_id)
            return
        for other in map(stack.enter_context, (way.wire(owner="bob"), way.wire(cwd=elsewhere))):
            assert other.error("ariel_result", id=result_id) == other.error("ariel_result", id="0" * 16)
        assert "".join(pieces_of(second, result_id)) == LOG
        assert second("ariel_run", code=f"len(await result({result_id!r}))") == len(LOG)


def test_half_of_a_character_is_previewed_read_searched_and_scripted(way, client):
    preview = way.give(client, text_result(json.dumps([{"cut\ud83d": "short \ud83d", "id": 1}] * 1000)))
    assert '{"cut\\ud83d":"short \\ud83d","id":1}' in text_of(preview)
    assert pieces_of(client, id_of(preview), path="/0") == ['{"cut\\ud83d":"short \\ud83d","id":1}']
    assert grep(client, preview, '"short \\ud83d","id"')[0] == 1000
    answer = client.call("ariel_run", {"code": f"(await result({id_of(preview)!r}))[0]"})
    value, note = (block["text"] for block in answer["content"])
    assert json.loads(value) == {"cut\ufffd": "short \ufffd", "id": 1} and "U+FFFD" in note


def test_half_of_a_character_in_plain_text_is_too(tmp_path):
    answer = json.dumps({"result": text_result("cut \ud83d here\n" * 2000)})[1:-1]
    with Fronts(tmp_path) as fronts:
        fronts.configure({"up": fronts.enter_context(unruly_server.entry("stdio")) | {"effects": {"give": "read"}}})
        client = fronts.join(*SAVINGS, "--no-shared")
        preview = client.call("up_give", {"answer": answer})
        assert "".join(pieces_of(client, id_of(preview))) == "cut \\ud83d here\n" * 2000
        assert grep(client, preview, "\\ud83d here")[0] == 2000
        for source in (f"result({id_of(preview)!r})", f"call('up_give', answer={answer!r})"):
            counted = client.call("ariel_run", {"code": f"(await {source}).count(chr(0xFFFD))"})
            assert counted["content"][0]["text"] == "2000"


def test_a_value_that_shares_its_parts_is_refused_with_the_limit(way, client):
    limits = {"x": "ARIEL_MAX_RESULT_BYTES", f"await call({way.tool!r}, result=x)": "ARIEL_MAX_REQUEST_BYTES"}
    limits["await result(x)"] = "the id that a preview gave"
    if way.name == "shared":  # it computes until its limit, so one way will do
        limits["print(x)"] = "ARIEL_SCRIPT_CPU_SECONDS"
    for code, limit in limits.items():
        assert limit in client.error("ariel_run", code=SHARED_PARTS + code)
    assert client("ariel_run", code="x = [1]\nx = [x, x]\n[x, {'a': x}]") == [[[1], [1]], {"a": [[1], [1]]}]
