"""No command accepts a flag and then ignores it.

Each command runs with and without each of its flags, in the same prepared world, and the two runs must differ.
"""

import re
from dataclasses import dataclass, replace

import pytest

from mcp_server.cli.app import COMMANDS, build_app
from tests.e2e.test_model import hub  # noqa: F401
from tests.support.auth_server import AuthServer
from tests.support.flag_world import World
from tests.support.models import model_folder  # noqa: F401
from tests.support.remote_server import RemoteServer


@dataclass(frozen=True)
class Case:
    """How to try a flag. If the line has the flag already, its two values are compared."""

    line: str = ""
    value: str = ""
    refusal: str = ""
    """Both runs must succeed, unless they fail with these words."""
    before: str = ""
    then: str = ""
    """A later command, whose output is compared too."""


REMOTE = "ARIEL_CONFIG=remote.toml"
LINES = {
    "adopt": "adopt cursor --yes",
    "add": "add git -- mcp-server-git",
    "remove": "remove shop",
    "install": "install cursor",
    "import": "import cursor",
    "login": f"{REMOTE} login tracker",
    "logout": f"{REMOTE} logout tracker",
    "approve": "approve shop --yes",
    "serve": "serve",
    "status": "status",
    "stop": "stop",
    "restart": "restart shop",
    "hook": "hook claude-code",
    "catalog": "catalog",
    "tiers": "tiers",
    "explain": "explain memory_remember",
    "call": "call dream query=editor",
    "doctor": "doctor",
    "usage": "ARIEL_META=0 usage",
    "fit": "fit --budget 4000",
    "memory list": "memory list",
    "memory search": "memory search editor",
    "memory show": "memory show editor",
    "memory edit": "memory edit editor",
    "memory forget": "memory forget editor",
    "memory undo": "memory undo editor",
    "memory move": "memory move editor --everywhere",
    "memory projects": "memory projects",
    "memory join": "memory join gone --yes",
    "memory erase-project": "memory erase-project gone --yes",
    "keys create": "keys create carol",
    "keys list": "keys list",
    "keys edit": "keys edit {key} --label desk",
    "keys revoke": "keys revoke {key}",
    "keys backup": "keys backup other/keys.json",
    "keys restore": "keys restore keys.json",
    "store backup": "store backup",
    "store restore": "store restore",
    "store export": "store export",
    "store import": "store import mine.json",
    "store move": "store move",
    "model pull": "model pull",
    "model status": "model status",
    "model embed": "model embed",
    "completion": "completion bash",
}
VALUES = {
    "--args": """'{"limit": 1}'""",
    "--budget": "2500",
    "--by": "user",
    "--client": "cursor",
    "--config": "other.toml",
    "--cwd": "other",
    "--data-dir": "other",
    "--days": "7",
    "--detail": "names",
    "--env": "SIZE=small",
    "--expires": "90d",
    "--expose": "wiki",
    "--file": "client.json",
    "--header": "'Size: small'",
    "--host": "127.0.0.2",
    "--key": "{key}",
    "--label": "laptop",
    "--layer": "agent",
    "--limit": "1",
    "--log-level": "error",
    "--markdown": "notes",
    "--meta": "split",
    "--only": "mall",
    "--openapi": "http://127.0.0.1:1/openapi.json",
    "--port": "{port}",
    "--profile": "core",
    "--project": "gone",
    "--public-url": "https://ariel.example",
    "--result-tokens": "2000",
    "--scripts": "write",
    "--share": "mall",
    "--slot": "wiki",
    "--tier": "write",
    "--timeout": "0.01",
    "--to": "general",
    "--transport": "http",
    "--type": "episode",
    "--url": "http://127.0.0.1:1/other",
    "--user-id": "alice",
}
CHOOSE_A_FILE = ("adopt", "add", "install", "import", "doctor")
"""Their `--project` is a switch."""
AT_URL = "--url http://127.0.0.1:1/mcp"
SPECIAL = {
    ("adopt", "--yes -y"): Case("adopt cursor", refusal="add --yes"),
    ("adopt", "--undo"): Case("adopt cursor", before="adopt cursor --yes"),
    ("adopt", "--all"): Case("adopt --undo", before="adopt cursor --yes", refusal="Name the client"),
    ("adopt", "--secrets"): Case("adopt cursor --yes --file secret.json"),
    ("adopt", "--detail"): Case("adopt cursor --yes --meta"),
    ("adopt", "--hooks"): Case("adopt claude-code --yes"),
    ("adopt", "--shared"): Case("ARIEL_SHARED=0 adopt cursor --yes"),
    ("add", "--url --header"): Case(f"add git {AT_URL}"),
    ("add", "--openapi"): Case(f"add git {AT_URL}"),
    ("add", "--replace"): Case("add shop -- mcp-server-git", refusal="--replace updates it"),
    ("add", "--data-dir"): Case(f"{REMOTE} add tracker --replace {AT_URL}", refusal="you are signed in"),
    ("remove", "--data-dir"): Case(f"{REMOTE} remove tracker", refusal="you are signed in"),
    ("install", "--project --file"): Case("install cursor --write"),
    ("install", "--hooks"): Case("install claude-code"),
    ("import", "--scoped"): Case("import claude-code"),
    ("import", "--replace"): Case("import client.json", refusal="conflict"),
    ("login", "--timeout"): Case(refusal="Timed out"),
    ("login", "--no-browser"): Case(f"{REMOTE} login tracker --timeout 0.01", refusal="Timed out"),
    ("login", "--config"): Case("login tracker", "remote.toml", refusal="no server 'tracker'"),
    ("logout", "--config"): Case("logout tracker", "remote.toml", refusal="no server 'tracker'"),
    ("approve", "--yes"): Case("approve shop", refusal="add --yes"),
    ("approve", "--user-id"): Case(f"{REMOTE} approve tracker --yes", refusal="ariel login"),
    ("serve", "--record"): Case("ARIEL_META=0 serve"),
    ("serve", "--no-shared"): Case("ARIEL_SHARED=1 serve"),
    ("serve", "--host --port --public-url --no-auth"): Case("serve --transport http"),
    ("restart", "--data-dir --config"): Case(refusal="No background process runs"),
    ("hook", "--no-memory"): Case(refusal="Hooks need the memory tools"),
    ("hook", "--no-shared"): Case("ARIEL_SHARED=1 hook claude-code"),
    ("catalog", "--summary"): Case("catalog --slot wiki"),
    ("tiers", "--all"): Case("ARIEL_CONFIG=large.toml tiers"),
    ("explain", "--result-tokens"): Case("explain ariel_result", refusal="no tool 'ariel_result'"),
    ("explain", "--detail"): Case("explain insight"),
    ("explain", "--no-memory"): Case(refusal="--no-memory leaves those out"),
    ("explain", "--scripts"): Case("explain ariel_run", refusal="no tool 'ariel_run'"),
    ("call", "--record"): Case("call shop_buy"),
    ("call", "--yes"): Case("call shop_pay", refusal="needs confirmation"),
    ("call", "--expose --read-only"): Case("call shop_buy", refusal="shop_buy is hidden"),
    ("call", "--profile"): Case("call memory_smart_load intent=wiki", refusal="Unknown tool"),
    ("call", "--no-memory"): Case(refusal="--no-memory leaves those out"),
    ("call", "--meta"): Case("ARIEL_META=0 call shop action=buy", "1", refusal="has no dispatcher"),
    ("call", "--scripts"): Case("call ariel_run code=1", refusal="no tool 'ariel_run'"),
    ("doctor", "--project --file"): Case("doctor --client cursor"),
    ("memory show", "--all-projects"): Case("memory show pager", refusal="has no memory"),
    ("memory move", "--to --everywhere"): Case("memory move editor", refusal="Say where"),
    ("memory join", "--yes"): Case("memory join gone", refusal="add --yes"),
    ("memory erase-project", "--yes"): Case("memory erase-project gone", refusal="add --yes"),
    ("keys create", "--label --expires --operator --expose --profile --meta --detail --read-only --project"): Case(
        then="keys list --json"
    ),
    ("store import", "--project"): Case("store import memory.jsonl"),
    ("keys revoke", "--data-dir --config"): Case(refusal="No key has the id"),
    ("keys revoke", "--user-id"): Case("keys revoke", "ann", refusal="Give either"),
    ("keys edit", "--data-dir --config"): Case(refusal="No key has the id"),
    ("keys edit", "--no-operator"): Case(before="keys edit {key} --operator"),
    ("keys edit", "--clear"): Case(value="read-only", before="keys edit {key} --read-only"),
    ("keys backup", "--data-dir --config"): Case(before="keys create cy --data-dir other"),
    ("keys restore", "--json --data-dir --config"): Case(before="keys backup keys.json"),
    ("store export", "--all"): Case("store export --markdown notes"),
    ("store restore", "--with-erased"): Case(before="memory forget editor --erase", refusal="before the erasure"),
    ("model pull", "--force"): Case(before="model pull"),
}
for name in ("memory show", "memory edit", "memory forget", "memory undo"):
    SPECIAL[name, "--layer"] = Case(f"{name} shell", refusal="names several memories")
for name in ("memory edit", "memory forget", "memory undo", "store restore", "store import", "store move"):
    SPECIAL[name, "--read-only"] = Case(refusal="--read-only makes it read-only")
SPECIAL["memory move", "--layer"] = Case("memory move shell --everywhere", refusal="names several memories")
SPECIAL["memory move", "--show-copies"] = Case(
    "memory move diary --to general",
    before="call memory_scratchpad action=write key=note 'content=Not for all'",
    refusal="could show",
)
for name in ("memory move", "memory join", "memory erase-project"):
    SPECIAL[name, "--read-only"] = Case(refusal="--read-only makes it read-only")
CASES = {(command, flag): case for (command, flags), case in SPECIAL.items() for flag in flags.split()}


def accepted_flags(app, path=()):
    """The flags of each command that has no subcommands."""
    names = [name for name in app if not name.startswith("-")]
    if not names:
        spellings = [name for argument in app.assemble_argument_collection() for name in argument.names]
        return {" ".join(path): [name for name in spellings if name.startswith("-")]}
    return {command: flags for name in names for command, flags in accepted_flags(app[name], (*path, name)).items()}


ACCEPTED = {}
for name in COMMANDS:  # each as the wanted one, or its summary would replace its help in this process
    ACCEPTED |= accepted_flags(build_app(name)[name], (name,))
del ACCEPTED["wrap"]  # tests/e2e/wrap/test_options.py has a test for each of its flags
for name in ("log show", "log replay", "log clear"):
    del ACCEPTED[name]  # they need recorded calls, so test_log.py tries their flags
del ACCEPTED["ui"]  # and tests/e2e/page/ for each of these
for name in ("secret set", "secret list", "secret remove"):
    del ACCEPTED[name]  # they need a keychain and stdin, so test_secret_command.py tries their flags


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with AuthServer() as provider, RemoteServer() as remote:
        provider.guard(remote)
        yield World(tmp_path_factory.mktemp("flags"), provider, remote)


@pytest.fixture
def world(shared_world, cli, request):
    shared_world.enter(cli, request)
    return shared_world


def case_for(command, flag):
    case = CASES.get((command, flag), Case())
    value = case.value or VALUES.get(flag, "")
    if flag == "--project" and command in CHOOSE_A_FILE:
        value = ""
    return replace(case, line=case.line or LINES[command], value=value)


def with_flag(line, flag, value):
    own, dashes, program = line.partition(" -- ")
    own = re.sub(rf" {flag} \S+", "", own)
    return f"{own} {flag} {value}{dashes}{program}"


def problems_with(world, cases):
    """What is wrong with each flag of `{flag: case}`. Flags that start from the same line share its runs."""
    groups, problems = {}, {}
    for flag, case in cases.items():
        groups.setdefault((case.line, case.before, case.then), []).append(flag)
    for (line, before, then), flags in groups.items():
        plain, baseline = world.observe(line, before, then)
        for flag in flags:
            case = cases[flag]
            flagged, seen = world.observe(with_flag(line, flag, case.value), before, then)
            failures = [outcome for outcome in (plain, flagged) if not is_expected(outcome, case)]
            if failures:
                problems[flag] = f"fails: {failures[0].err or failures[0].out}"
            elif seen == baseline:
                problems[flag] = "ignored"
        _, again = world.observe(line, before, then)
        assert again == baseline, f"Two runs of `{line}` differ, so noise could pass as a flag's effect."
    return problems


def is_expected(outcome, case):
    if outcome.status == 0:
        return True
    return bool(case.refusal) and case.refusal in outcome.err + outcome.words


@pytest.fixture(params=ACCEPTED)
def command(request):
    if request.param.startswith("model "):
        request.getfixturevalue("model_folder")  # it is in the real home's cache, so before `world` changes the home
    return request.param


@pytest.mark.timeout(600)  # `serve` is started once for each of its flags
def test_every_flag_that_a_command_accepts_has_an_effect(command, world):
    assert problems_with(world, {flag: case_for(command, flag) for flag in ACCEPTED[command]}) == {}


def test_the_tables_name_only_what_exists():
    pairs = {(command, flag) for command, flags in ACCEPTED.items() for flag in flags}
    assert LINES.keys() == ACCEPTED.keys()
    assert CASES.keys() <= pairs
    assert VALUES.keys() <= {flag for _, flag in pairs}


def test_an_idle_flag_an_unknown_flag_and_a_bad_value_are_no_effects(world):
    values = {"--user-id": "default", "--meta": "split", "--limit": "many", "--type": "episode"}
    problems = problems_with(world, {flag: Case("memory list", value) for flag, value in values.items()})
    kinds = {flag: problem.partition(":")[0] for flag, problem in problems.items()}
    assert kinds == {"--user-id": "ignored", "--meta": "fails", "--limit": "fails"}


@pytest.mark.parametrize("flag", [["--read-only"], ["--result-tokens", "2000"]], ids=" ".join)
def test_add_refuses_a_flag_of_serve_and_writes_nothing(cli, tmp_path, flag):
    refused = cli("add", "git", *flag, "--", "mcp-server-git")
    assert (refused.status, refused.out) == (2, "")
    assert f"{flag[0]} would have no effect on `ariel add`" in refused.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]

    assert cli("add", "git", "--", "mcp-server-git", *flag).status == 0
    assert flag[0] in (tmp_path / "config" / "ariel" / "ariel.toml").read_text()
