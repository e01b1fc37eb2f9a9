"""The official conformance suite's `auth` client scenarios, with Ariel as the client. It needs Node 22 or later.

It fails if a scenario does not pass, unless it is one of the extensions that docs/reference/sign-in.md names as
unsupported.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import tomlkit

from benchmarks.conformance import SUITE, on_loopback
from benchmarks.outside import FOLDER, npm_install
from tests.support.harness import text_of
from tests.support.wire import ARIEL, serve

UNSUPPORTED = ("auth/dpop", "auth/dpop-nonce", "auth/enterprise-managed-authorization", "auth/wif-jwt-bearer")
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"
"""The client id that the suite expects. No one fetches it."""
MOST_LOGINS = 3


def entry_for(url):
    """What a user would write, given the credentials that the scenario hands out."""
    scenario, given = (
        os.environ["MCP_CONFORMANCE_SCENARIO"],
        json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")),
    )
    keys = {"private_key_pem": "private_key", "signing_algorithm": "algorithm"}
    wanted = ("client_id", "client_secret", *keys)
    oauth = {keys.get(name, name): value for name, value in given.items() if name in wanted}
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["client_metadata_url"] = METADATA_DOCUMENT
    return {"url": url, "oauth": oauth}


def log_in(flags):
    """`ariel login`, with a browser that follows the redirects."""
    command = [ARIEL, "login", "server", "--no-browser", *flags]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as login:
        if url := login.stdout.readline().strip():
            httpx2.get(url, follow_redirects=True, trust_env=False)
    return login.returncode == 0


def act_as_user(url):
    """Call the server's first tool through a running gateway, and log in whenever Ariel says to."""
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "ariel.toml")).write_text(tomlkit.dumps({"servers": {"server": entry_for(url)}}))
        flags = ["--config", config, "--data-dir", folder]
        with serve(*flags, "--no-memory", "--meta") as ariel:
            for logins in range(MOST_LOGINS + 1):
                result = ariel.call("server", {"action": "list"})
                if not result.get("isError"):
                    result = ariel.call("server", {"action": next(iter(json.loads(text_of(result))["tools"]))})
                if not result.get("isError"):
                    return
                if "ariel login" not in text_of(result) or logins == MOST_LOGINS or not log_in(flags):
                    sys.exit(text_of(result))


def run_scenario(suite, scenario, revision):
    """What kept it from passing, if anything. A warning counts."""
    client = shlex.join([sys.executable, "-m", __spec__.name, "--client"])
    with tempfile.TemporaryDirectory() as folder:
        command = [suite, "client", "--command", client, "--scenario", scenario, "--timeout", "120000", "-o", folder]
        command += [] if revision == "extension" else ["--spec-version", revision]
        run = subprocess.run(command, capture_output=True, text=True, timeout=300, env=on_loopback())
        checks = [check for path in Path(folder).rglob("checks.json") for check in json.loads(path.read_text())]
        said = "".join(path.read_text() for path in Path(folder).rglob("stderr.txt"))
    faults = [f"{check['id']}: {check['description']}" for check in checks if check["status"] in ("FAILURE", "WARNING")]
    passed = run.returncode == 0 and not faults and any(check["status"] == "SUCCESS" for check in checks)
    return [] if passed else [*faults, (said or run.stderr)[-600:]]


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench conformance-auth", description=__doc__)
    parser.add_argument("only", nargs="*", help="scenarios whose names hold one of these texts")
    parser.add_argument("--every-revision", action="store_true", help="not only the newest that a scenario is for")
    parser.add_argument("--client", metavar="URL", help="how the suite runs this script")
    options = parser.parse_args()
    if options.client:
        return act_as_user(options.client)
    suite = npm_install(FOLDER / "conformance", [SUITE]) / "conformance"
    listed = subprocess.run([suite, "list", "--client"], capture_output=True, text=True).stdout
    runs = [
        (scenario, revision)
        for scenario, revisions in re.findall(r"(auth/\S+) \[(.*)\]", listed)
        for revision in revisions.split(",")[0 if options.every_revision else -1 :]
        if not options.only or any(text in scenario for text in options.only)
    ]
    if not runs:
        sys.exit("The suite lists no such scenario. Is Node 22 or later on the PATH?")
    failed = []
    for scenario, revision in runs:
        faults = run_scenario(suite, scenario, revision)
        verdict = "passes" if not faults else "unsupported" if scenario in UNSUPPORTED else "FAILS"
        print(f"{scenario} ({revision}): {verdict}", *(faults if verdict == "FAILS" else ()), sep="\n  ", flush=True)
        failed += [scenario] if faults else []
    print(f"{len(runs) - len(failed)} of {len(runs)} pass")
    sys.exit(1 if set(failed) - set(UNSUPPORTED) else 0)


if __name__ == "__main__":
    main()
